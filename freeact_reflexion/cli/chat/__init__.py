"""The interactive chat: its loop, its keyboard and its slash commands."""
