"""Installed packages: a virtual environment for one working folder, layered over the image's Python.

Being a real environment, it serves the kernel, `!python`, `pip` and console scripts alike, and an
upgrade shadows the image's copy instead of trying to remove it. Between the two may lie a read-only
environment that all folders of the workspace share.
"""

from __future__ import annotations

import contextlib
import fcntl
import glob
import os
import shlex
import shutil
import site
import sys
import venv
from typing import Any

from . import no_procfs

_PIP = '#!/bin/sh\nexec "$(dirname "$0")/python" -m pip "$@"\n'
# Keeps a program's own folder, which actions can write, off the import path.
_SAFE_PATH = ["-P"] if sys.version_info >= (3, 11) else []
# pytest-asyncio is there for skills' tests. It would open each run of a project's own with this warning.
_QUIET_ASYNCIO = """-W 'ignore:The configuration option "asyncio_default_fixture_loop_scope"'"""
_FONTS = "_freeact_fonts"
_FALLBACK = """
import importlib.machinery, sys

class Installed:
    def find_spec(self, name, path=None, target=None):
        if path or name == 'org' or name in sys.stdlib_module_names:  # The library tries some that it lacks.
            return None
        return importlib.machinery.PathFinder.find_spec(name, {folders!r})

    def find_distributions(self, context):
        import importlib.metadata as m
        named = m.DistributionFinder.Context(name=context.name, path={folders!r})
        return m.MetadataPathFinder.find_distributions(named) if context.name else []

sys.meta_path.append(Installed())
"""


def layers(settings: dict[str, Any]) -> list[str]:
    """The environments above the image's, the topmost first."""
    return list(filter(None, [settings["packages"], settings["shared_packages"]]))


def prepare(folder: str, shared: str | None) -> None:
    """Make the environment if it is missing, and put it first for child processes."""
    programs = [*(os.path.join(layer, "bin") for layer in (folder, shared) if layer), os.path.dirname(sys.executable)]
    os.environ.update(
        PATH=os.pathsep.join([*programs, os.environ.get("PATH", os.defpath)]),
        VIRTUAL_ENV=folder,
        PIP_DISABLE_PIP_VERSION_CHECK="1",
        PIP_ROOT_USER_ACTION="ignore",
        PIP_NO_INPUT="1",
        PYTEST_ADDOPTS=_QUIET_ASYNCIO,
    )
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Sessions may share a working folder.
        _create(folder, shared)
        is_writable = True
    except OSError:
        is_writable = False  # As when a skill is tried out.
    finally:
        os.close(lock)
    _keep_font_index(os.path.join(folder, "matplotlib"), is_writable)


def _keep_font_index(kept: str, is_writable: bool) -> None:
    """Matplotlib takes seconds to index fonts. It reads its index only from a folder that it can write."""
    folder = os.environ["MPLCONFIGDIR"] = kept if is_writable else os.path.join(os.environ["HOME"], ".matplotlib")
    for index in () if is_writable else glob.glob(os.path.join(glob.escape(kept), "fontlist-*.json")):
        with contextlib.suppress(OSError):
            os.makedirs(folder, exist_ok=True)
            shutil.copy(index, folder)


def activate(environments: list[str]) -> None:
    """Make this process import from the environments, ahead of the image's packages."""
    for folder in reversed(environments):
        sys.path.insert(first_site_index(), site_packages(folder))
    python = os.path.join(environments[0], "bin", "python")
    if os.path.exists(python):
        sys.executable = python


def first_site_index() -> int:
    """Where the standard library ends in `sys.path`."""
    return next((n for n, path in enumerate(sys.path) if path.endswith("-packages")), len(sys.path))


def untainted_environment(environments: list[str], home: str) -> dict[str, str]:
    """Variables under which installed packages can be imported and run, but start nothing.

    Their `.pth` files, `sitecustomize` and plug-ins are not loaded, and they shadow nothing.
    """
    with open(os.path.join(home, "sitecustomize.py"), "w") as file:
        file.write(_FALLBACK.format(folders=list(map(site_packages, environments))))
        file.write(no_procfs.start_up_line())
    folders = [os.path.join(environment, "bin") for environment in environments]
    shims = os.path.join(home, "bin")  # Apart from PYTHONPATH, where a program `json.py` would be a module.
    os.mkdir(shims)
    for folder in filter(os.path.isdir, reversed(folders)):
        for name in os.listdir(folder):
            program = os.path.join(folder, name)
            if os.path.isfile(program) and not name.startswith(("python", "pip")):
                with open(program, "rb") as script:
                    is_python = b"python" in script.read(200)
                command = shlex.join([sys.executable, *_SAFE_PATH, program] if is_python else [program])
                _write_script(os.path.join(shims, name), f'#!/bin/sh\nexec {command} "$@"\n')
    path = [entry for entry in os.environ["PATH"].split(os.pathsep) if entry not in folders and os.path.isabs(entry)]
    variables = {"PATH": os.pathsep.join([*path, shims]), "HOME": home, "PYTHONPATH": home, "PYTHONNOUSERSITE": "1"}
    variables["PYTEST_ADDOPTS"] = f"{_QUIET_ASYNCIO} {os.environ.get('PYTEST_ADDOPTS', '')}"
    return {**{k: v for k, v in os.environ.items() if k not in ("VIRTUAL_ENV", "MPLCONFIGDIR")}, **variables}


def _write_script(path: str, text: str) -> None:
    with open(path, "w") as file:
        file.write(text)
    os.chmod(path, 0o755)


def site_packages(folder: str) -> str:
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    return os.path.join(folder, "lib", version, "site-packages")


def _create(folder: str, shared: str | None) -> None:
    lower_layers = os.path.join(site_packages(folder), "image.pth")
    if not os.path.exists(lower_layers):
        venv.EnvBuilder(symlinks=True).create(folder)
        for name in ("pip", "pip3"):
            _write_script(os.path.join(folder, "bin", name), _PIP)
    lines = [*site.getsitepackages(), *(path for path in sys.path if path.endswith("-packages"))]
    if shared:
        lines.insert(0, f"import site; site.addsitedir({site_packages(shared)!r})")
    _copy_fonts_module(folder)
    lines.append(f"import sys, {_FONTS}; sys.meta_path.insert(0, {_FONTS}.FallbackFinder)")
    with open(f"{lower_layers}.new", "w") as file:  # Each time, since the workspace may have been moved.
        file.write("".join(f"{line}\n" for line in dict.fromkeys(lines)))
    os.replace(f"{lower_layers}.new", lower_layers)


def _copy_fonts_module(folder: str) -> None:
    """A script that an action starts draws plots too, and cannot import our code."""
    copy = os.path.join(site_packages(folder), f"{_FONTS}.py")
    shutil.copyfile(os.path.join(os.path.dirname(__file__), "fonts.py"), f"{copy}.new")
    os.replace(f"{copy}.new", copy)
