"""Shows events, results and errors in a terminal."""
