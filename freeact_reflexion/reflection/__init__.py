"""Turns failures into critiques and lessons, and credits the lessons that helped."""
