"""The MCP server and the Agent SDK integration."""
