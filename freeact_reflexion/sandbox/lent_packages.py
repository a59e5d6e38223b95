"""The kernel's packages for a project's Python, which is not to be changed and usually lacks them.

They lie in a folder of the workspace that comes last on the import path. It holds links to our own copies, or, for
a version of Python that those do not support, a download.
"""

import hashlib
import importlib.metadata
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from ..common.text import one_line
from ..errors import SandboxError
from ..events import Emit, Notice
from .project_python import ProjectPython

# What guest code imports, and pip for `%pip`.
PACKAGES = ("ipykernel", "packaging", "pip", "psutil")
# pip goes by our own version when it reads markers, and would miss what only older versions need.
FOR_OLDER_PYTHONS = ("exceptiongroup", "typing-extensions")
DOWNLOAD_SECONDS = 600
_UNUSED = {"debugpy"}


def lent_folder(python: ProjectPython, packages: Path) -> Path:
    """Beside the environments in `packages`, where no sandbox can write."""
    ours = [sys.prefix, *(f"{name} {importlib.metadata.version(name)}" for name in PACKAGES)]
    return packages / f"lent-{hashlib.sha256(os.fsencode(f'{python.identity} {ours}')).hexdigest()[:12]}"


def lend(python: ProjectPython, packages: Path, emit: Emit) -> None:
    """Fill `lent_folder`, unless that has been done."""
    folder = lent_folder(python, packages)
    if folder.is_dir() and all(path.exists() for path in folder.glob("site-packages/*")):
        return
    shutil.rmtree(folder, ignore_errors=True)
    packages.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=packages) as temporary:
        site, programs = Path(temporary, "lent/site-packages"), Path(temporary, "lent/bin")
        site.mkdir(parents=True)
        programs.mkdir()
        version = ".".join(map(str, python.version))
        if own := _own_copies(version):
            for path in own:
                (site / path.name).symlink_to(path)
        else:
            emit(Notice(f"Downloading ipykernel for Python {version} into the workspace. This is done once."))
            _download(version, site)
        for name in ("python", "python3"):  # An installation may have neither name.
            (programs / name).write_text(f'#!/bin/sh\nexec {shlex.quote(str(python.executable))} "$@"\n')
            (programs / name).chmod(0o755)
        try:
            site.parent.rename(folder)
        except OSError:
            if not folder.is_dir():  # Otherwise another session was quicker.
                raise


def _own_copies(version: str) -> set[Path]:
    """The top-level files and folders of our packages and all that they need, or none if they do not suit."""
    markers = {"python_version": version, "python_full_version": f"{version}.99", "extra": ""}
    waiting, seen, paths = list(PACKAGES), set(_UNUSED), set()
    while waiting:
        if (name := canonicalize_name(waiting.pop())) in seen:
            continue
        seen.add(name)
        try:
            package = importlib.metadata.distribution(name)
        except importlib.metadata.PackageNotFoundError:
            return set()
        supported = SpecifierSet(",".join(package.metadata.get_all("Requires-Python", [])))
        if not package.files or f"{version}.99" not in supported:
            return set()
        tops = {file.parts[0] for file in package.files} - {"..", "__pycache__"}
        paths |= {Path(str(package.locate_file(top))) for top in tops}
        needs = map(Requirement, package.requires or ())
        waiting += [need.name for need in needs if not need.marker or need.marker.evaluate(markers)]
    return {path for path in paths if path.exists()}


def _download(version: str, site: Path) -> None:
    """With our own pip, and only as wheels, so that nothing runs but pip."""
    options = ["--quiet", "--no-compile", "--only-binary=:all:", "--python-version", version, "--target", str(site)]
    command = [sys.executable, "-P", "-m", "pip", "install", *options, "ipykernel<8", *PACKAGES, *FOR_OLDER_PYTHONS]
    try:
        subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=DOWNLOAD_SECONDS, check=True)
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
        complaint = one_line((error.stderr or b"no answer in time").decode(errors="replace").strip().split("\n")[-1])
        raise SandboxError(
            f"The kernel's packages for Python {version} could not be downloaded ({complaint}). "
            "Try again where pip reaches an index, or use a newer Python."
        ) from error
