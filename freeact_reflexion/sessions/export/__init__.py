"""Writes a session as a script, a notebook or a page."""
