"""Lets a stored case of a skill print what it did when it was stored."""

from __future__ import annotations

import sys

from ..runtime import display, libraries


def display_as_first_release() -> None:
    """It holds until the kernel is reset."""
    display.as_first_release = True
    for option in libraries.PANDAS_OPTIONS if "pandas" in sys.modules else ():
        sys.modules["pandas"].reset_option(option)
