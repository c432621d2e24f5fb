"""Memory as MCP tools."""
