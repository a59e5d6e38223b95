"""Checkpoints of the working folder. Those of variables are the sandbox's own business."""
