"""A session as one clean, inert HTML page for somebody who was not there."""
