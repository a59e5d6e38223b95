"""Sessions: the log of every event, and what is rebuilt from it to resume, undo or export."""
