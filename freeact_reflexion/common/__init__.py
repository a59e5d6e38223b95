"""Small helpers that do no input or output of their own."""
