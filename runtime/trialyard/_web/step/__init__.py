"""The step API: reset and step over HTTP, WebSocket and MCP."""
