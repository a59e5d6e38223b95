"""The only code that runs inside the sandbox.

The host sends these files at start and the sandbox imports them as `freeact_guest`. They use
relative imports, the standard library and ipykernel's own dependencies, and nothing of the host.
"""
