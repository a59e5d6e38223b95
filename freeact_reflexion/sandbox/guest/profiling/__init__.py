"""Findings about data files."""
