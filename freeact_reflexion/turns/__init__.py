"""One call of the agent: a turn from its task to its response, or a verdict on it."""
