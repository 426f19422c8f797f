"""The routes under /api, which the web page uses."""
