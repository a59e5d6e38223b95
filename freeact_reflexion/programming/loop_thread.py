"""The loop on which the synchronous classes run."""

from ..common.loop_thread import loop_thread

__all__ = ["loop_thread"]
