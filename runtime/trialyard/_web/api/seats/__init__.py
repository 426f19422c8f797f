"""The seats that are played from a link: in a browser, or by an agent over MCP."""
