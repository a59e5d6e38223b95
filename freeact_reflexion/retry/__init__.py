"""The attempt loop: try, verify, go back to the checkpoint, and try again wiser."""
