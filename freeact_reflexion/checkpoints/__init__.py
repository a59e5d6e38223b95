"""Checkpoints of files, variables and conversation together, and the way back to one."""
