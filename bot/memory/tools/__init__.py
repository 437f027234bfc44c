"""The tools with which a model, or an MCP client, reads memory."""
