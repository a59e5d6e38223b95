"""Runs code in an IPython kernel, inside Docker or confined by the operating system."""
