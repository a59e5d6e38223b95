"""`serve acp`: offers the agent to an editor, by the Agent Client Protocol."""
