"""The step API: reset and step over HTTP and WebSocket."""
