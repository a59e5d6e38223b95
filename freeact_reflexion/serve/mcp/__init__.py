"""`serve mcp`: the sandbox, undo and the skill library as tools for a client that brings its own model.

`stdio.py` carries the messages, `server.py` queues the calls, and `session.py` plays each as a turn.
"""
