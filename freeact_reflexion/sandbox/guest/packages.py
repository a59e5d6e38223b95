"""Installed packages: a virtual environment in the workspace, layered over the image's Python.

Being a real environment, it serves the kernel, `!python`, `pip` and console scripts alike, and an
upgrade shadows the image's copy instead of trying to remove it.
"""

from __future__ import annotations

import fcntl
import os
import shlex
import site
import sys
import venv

_PIP = '#!/bin/sh\nexec "$(dirname "$0")/python" -m pip "$@"\n'
_FALLBACK = """
import importlib.machinery, sys

class Installed:
    def find_spec(self, name, path=None, target=None):
        return None if path else importlib.machinery.PathFinder.find_spec(name, [{folder!r}])

    def find_distributions(self, context):
        import importlib.metadata as m
        named = m.DistributionFinder.Context(name=context.name, path=[{folder!r}])
        return m.MetadataPathFinder.find_distributions(named) if context.name else []

sys.meta_path.append(Installed())
"""


def prepare(folder: str) -> None:
    """Make the environment if it is missing, and put it first for child processes."""
    programs = [os.path.join(folder, "bin"), os.path.dirname(sys.executable)]
    os.environ.update(
        PATH=os.pathsep.join([*programs, os.environ.get("PATH", os.defpath)]),
        VIRTUAL_ENV=folder,
        PIP_DISABLE_PIP_VERSION_CHECK="1",
        PIP_ROOT_USER_ACTION="ignore",
        PIP_NO_INPUT="1",
    )
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Sessions share the workspace.
        _create(folder)
    except OSError:
        return  # Read-only, as when a skill is tried out.
    finally:
        os.close(lock)
    # Matplotlib takes seconds to index fonts, so its index is kept too.
    os.environ["MPLCONFIGDIR"] = os.path.join(folder, "matplotlib")


def activate(folder: str) -> None:
    """Make this process import from the environment, ahead of the image's packages."""
    sys.path.insert(first_site_index(), _site_packages(folder))
    python = os.path.join(folder, "bin", "python")
    if os.path.exists(python):
        sys.executable = python


def first_site_index() -> int:
    """Where the standard library ends in `sys.path`."""
    return next((n for n, path in enumerate(sys.path) if path.endswith("-packages")), len(sys.path))


def untainted_environment(folder: str, home: str) -> dict[str, str]:
    """Variables under which installed packages can be imported and run, but start nothing.

    Their `.pth` files, `sitecustomize` and plug-ins are not loaded, and they shadow nothing.
    """
    with open(os.path.join(home, "sitecustomize.py"), "w") as file:
        file.write(_FALLBACK.format(folder=_site_packages(folder)))
    programs = os.path.join(folder, "bin")
    for name in os.listdir(programs) if os.path.isdir(programs) else []:
        program = os.path.join(programs, name)
        if os.path.isfile(program) and not name.startswith(("python", "pip", "sitecustomize")):
            with open(program, "rb") as script:
                is_python = b"python" in script.read(200)
            command = shlex.join([sys.executable, program] if is_python else [program])
            _write_script(os.path.join(home, name), f'#!/bin/sh\nexec {command} "$@"\n')
    path = [entry for entry in os.environ["PATH"].split(os.pathsep) if entry != programs]
    variables = {"PATH": os.pathsep.join([*path, home]), "HOME": home, "PYTHONPATH": home, "PYTHONNOUSERSITE": "1"}
    return {**{k: v for k, v in os.environ.items() if k not in ("VIRTUAL_ENV", "MPLCONFIGDIR")}, **variables}


def _write_script(path: str, text: str) -> None:
    with open(path, "w") as file:
        file.write(text)
    os.chmod(path, 0o755)


def _site_packages(folder: str) -> str:
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    return os.path.join(folder, "lib", version, "site-packages")


def _create(folder: str) -> None:
    layers = os.path.join(_site_packages(folder), "image.pth")
    if os.path.exists(layers):
        os.utime(layers)  # Raises where the folder is read-only.
        return
    venv.EnvBuilder(symlinks=True).create(folder)
    for name in ("pip", "pip3"):
        _write_script(os.path.join(folder, "bin", name), _PIP)
    inherited = [*site.getsitepackages(), *(p for p in sys.path if p.endswith("-packages"))]
    with open(layers, "w") as file:
        file.write("".join(f"{path}\n" for path in dict.fromkeys(inherited)))
