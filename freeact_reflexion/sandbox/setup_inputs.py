"""Finds the files that a setup command depends on, so that it runs again when one of them changes.

They are the project's lists of dependencies, whatever the command names, and whatever such a list or script names.
"""

import contextlib
import hashlib
import os
import re
import shlex
import stat
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from .spec import Backend, SandboxSpec

MAX_FILES = 2_000
MAX_READ_BYTES = 4 * 2**20
MANIFESTS = (
    "pyproject.toml", "setup.py", "setup.cfg", "*requirements*.txt", "*requirements*.in", "constraints*.txt",
    "*.lock", "pylock*.toml", "Pipfile", "package.json", "package-lock.json", "pnpm-lock.yaml", "*.whl", "*.tar.gz",
)  # fmt: skip
_NAMES_OTHERS = (".txt", ".in", ".sh")


def setup_inputs(command: str, spec: SandboxSpec, backend: Backend) -> dict[str, str]:
    """For each file, a text that changes when it does. Nothing is read that the sandbox could not read."""
    assert spec.workdir
    workdir, found, seen = spec.workdir, dict[str, str](), set[Path]()
    waiting = [*(grant.path for grant in spec.grants), *_named(command, [workdir], spec, backend)]
    while waiting and len(found) < MAX_FILES:
        path = Path(os.path.realpath(waiting.pop()))
        is_granted = any(path.is_relative_to(grant.path) for grant in spec.grants)
        if path in seen or not is_granted or any(map(path.is_relative_to, spec.private)):
            continue
        seen.add(path)
        with contextlib.suppress(OSError):
            status = path.lstat()
            if stat.S_ISDIR(status.st_mode):
                waiting += [path / name for name in sorted(os.listdir(path)) if _is_manifest(name, path == workdir)]
            elif stat.S_ISREG(status.st_mode) and (status.st_size > MAX_READ_BYTES or path.suffix == ".whl"):
                found[str(path)] = f"{status.st_size} {status.st_mtime_ns}"
            elif stat.S_ISREG(status.st_mode):
                with open(os.open(path, os.O_RDONLY | getattr(os, "O_NOFOLLOW", 0)), "rb") as file:
                    content = file.read(MAX_READ_BYTES)
                found[str(path)] = hashlib.sha256(content).hexdigest()
                if path.suffix in _NAMES_OTHERS or content.startswith(b"#!"):
                    waiting += _named(content.decode(errors="replace"), [workdir, path.parent], spec, backend)
    return found


def _is_manifest(name: str, in_workdir: bool) -> bool:
    """An archive beside the project's own files is more likely to be data than a package."""
    return any(fnmatchcase(name, pattern) for pattern in MANIFESTS) and not (in_workdir and name.endswith(".tar.gz"))


def _named(text: str, folders: list[Path], spec: SandboxSpec, backend: Backend) -> Iterator[Path]:
    """The paths that a command or a list may mean, relative to one of `folders` or to a folder that it enters."""
    words = re.findall(r"[\w./@+*-]{1,1000}", text)[:MAX_FILES]
    with contextlib.suppress(ValueError):
        words += [word for word in shlex.split(text[:MAX_FILES]) if " " in word and "\0" not in word]
    folders = [*folders, *(folders[0] / name for name in re.findall(r"\bcd +([\w./@+-]+)", text)[:10])]
    places = {backend.guest_path(grant.path): grant.path for grant in spec.grants}
    for word in dict.fromkeys(words):
        within = [host / word[len(guest) + 1 :] for guest, host in places.items() if f"{word}/".startswith(f"{guest}/")]
        for path in within if word.startswith("/") else [folder / word for folder in folders]:
            with contextlib.suppress(OSError, ValueError):
                yield from sorted(path.parent.glob(path.name)) if "*" in path.name else [path]
