"""Says which of the tools that a sandbox should have are missing."""

from __future__ import annotations

import shutil

from ..runtime import fonts
from .requirements import missing_packages


def missing_tools(requirements: list[str]) -> list[str]:
    """Those of these Python packages, and then the system's tools by their names in Debian."""
    system = {"git": shutil.which("git"), "fonts-noto-cjk": fonts.find()}
    return [*missing_packages(requirements), *(name for name, path in system.items() if not path)]
