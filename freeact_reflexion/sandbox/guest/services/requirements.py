"""Finds out which of a skill's requirements are not met, and installs them."""

from __future__ import annotations

import importlib.metadata
import subprocess
import sys
import tempfile

from packaging.requirements import Requirement


def missing_packages(requirements: list[str]) -> list[str]:
    """Those that apply to this Python and are not met."""
    return [text for text in requirements if _applies(Requirement(text)) and not _is_met(Requirement(text))]


def install_packages(requirements: list[str], network: bool) -> str:
    """Return pip's complaint, if it has one."""
    options = ["--quiet", *([] if network else ["--retries", "0"])]
    without_markers = [text.partition(";")[0] for text in requirements]
    with tempfile.TemporaryDirectory() as empty:  # There no file can pass for pip, or for a package.
        command = [sys.executable, "-m", "pip", "install", *options, "--", *without_markers]
        pip = subprocess.run(command, cwd=empty, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
    if not pip.returncode:
        return ""
    lines = pip.stderr.strip().splitlines() or [f"pip exited with status {pip.returncode}"]
    return " ".join(line[6:].strip() for line in lines if line.lower().startswith("error:")) or lines[-1]


def _applies(requirement: Requirement, extra: str = "") -> bool:
    return not requirement.marker or requirement.marker.evaluate({"extra": extra})


def _is_met(requirement: Requirement, with_extras: bool = True) -> bool:
    try:
        installed = importlib.metadata.distribution(requirement.name)
    except importlib.metadata.PackageNotFoundError:
        return False
    if requirement.specifier and not requirement.specifier.contains(installed.version, prereleases=True):
        return False
    extras = requirement.extras if with_extras else ()
    needed = (r for extra in extras for r in map(Requirement, installed.requires or ()) if _applies(r, extra))
    return all(_is_met(other, with_extras=False) for other in needed)
