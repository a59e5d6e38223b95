"""Makes a skill of a turn's work: slice the code, lift or wrap it, replay it, and save it."""
