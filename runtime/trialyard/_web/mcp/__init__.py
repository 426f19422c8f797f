"""MCP: one implementation of the protocol, with the tools of the step API and of a seat."""
