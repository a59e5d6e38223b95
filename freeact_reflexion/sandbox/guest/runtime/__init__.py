"""The supervisor, the kernel, and their checkpoints."""
