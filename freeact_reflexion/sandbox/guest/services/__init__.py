"""The jobs that the host asks for. `sandbox/jobs.py` on the host has a function for each."""
