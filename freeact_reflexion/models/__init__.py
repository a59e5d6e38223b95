"""Models: a small protocol, one stateless adapter per wire format, and presets as data."""
