"""Measures whether a model answers questions about real tables, and learns a job from one correction."""
