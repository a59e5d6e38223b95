"""Tells whether what a check is about to run is the genuine thing."""

from __future__ import annotations

import base64
import hashlib
import importlib.metadata
import os
import shutil
import sys
from importlib.machinery import PathFinder
from pathlib import Path

from . import packages


def is_in_image(module: str) -> bool:
    """Whether the standard library or the image's own packages have this top-level module."""
    here = os.path.join(os.getcwd(), "")  # An editable install puts the project's own folders on the path.
    folders = [path for path in sys.path if path.endswith("-packages") or not os.path.join(path, "").startswith(here)]
    spec = None if module == "test" else PathFinder.find_spec(module, folders)  # Projects have a `test` of their own.
    return module in sys.stdlib_module_names or bool(spec and spec.origin)


def tampered(environment: str, names: list[str]) -> list[str]:
    """The files of these installed modules and programs that no installer wrote, or that have changed since."""
    site, programs = Path(packages.site_packages(environment)), Path(environment, "bin")
    image_path = os.pathsep.join(entry for entry in os.environ["PATH"].split(os.pathsep) if entry != str(programs))
    files = [programs / name for name in names if not shutil.which(name, path=image_path)]
    for name in (name for name in names if not is_in_image(name)):
        files += [*site.glob(f"{name}.*"), *site.glob(f"{name}/**/*.py")]
    files = [file for file in files if file.is_file()]
    if not files:
        return []
    listed = (file for package in importlib.metadata.distributions(path=[str(site)]) for file in package.files or ())
    recorded = {os.path.normpath(site / file): file.hash.value for file in listed if file.hash}
    return [os.path.relpath(file, environment) for file in files if recorded.get(str(file)) != _digest(file)]


def _digest(file: Path) -> str:
    """As a package's RECORD file writes it."""
    return base64.urlsafe_b64encode(hashlib.sha256(file.read_bytes()).digest()).decode().rstrip("=")
