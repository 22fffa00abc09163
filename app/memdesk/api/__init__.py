"""The one API behind the console, the command line, MCP and the SDK: requests, their handlers, and a client."""
