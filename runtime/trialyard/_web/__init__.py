"""The step API, its clients and the web page."""
