"""What the model is told about where it works."""
