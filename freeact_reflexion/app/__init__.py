"""Settings, and how an agent is built from them."""
