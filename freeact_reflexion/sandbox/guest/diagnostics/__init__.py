"""Explains a failed action: its traceback, and findings about the values involved."""
