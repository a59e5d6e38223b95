"""The sandbox and the agent inside other programs: an MCP server, and an agent for editors over ACP."""
