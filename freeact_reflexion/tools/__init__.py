"""Approval, and host tools that come from elsewhere: MCP servers and web search."""
