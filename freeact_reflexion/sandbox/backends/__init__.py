"""The places where a sandbox can run: a Docker container, or a confined process."""
