"""Every special case for small models: one profile and one hook."""
