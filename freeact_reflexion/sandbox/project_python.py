"""A project's own interpreter, as far as its files tell.

The host never runs it, and believes none of those files: sandboxed code may have written them. So a folder that they
name is granted only if it really holds a Python's standard library.
"""

import os
import re
import shutil
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..storage import trust
from ..storage.workspace import StrPath

OLDEST = (3, 10)
_INSTALLATION = ("bin", "include", "lib", "lib64", "ssl")


@dataclass(frozen=True)
class ProjectPython:
    """`prefix` is its virtual environment or else its installation. `readable` is what it needs to start."""

    executable: Path
    prefix: Path
    version: tuple[int, int]
    readable: tuple[Path, ...]

    @classmethod
    def at(cls, given: StrPath) -> "ProjectPython":
        """`given` is the interpreter, its environment's folder, or a name on PATH."""
        executable = _located(given)
        real = executable.resolve()
        environment = executable.parent.parent
        is_virtual = (environment / "pyvenv.cfg").is_file()
        # A virtual environment may hold a copy of the interpreter, in place of a link.
        bases = [real.parent.parent, *(_homes(environment / "pyvenv.cfg") if is_virtual else ())]
        wanted = _versions([real]) or (_versions(environment.glob("lib/python3.*")) if is_virtual else set())
        for base in bases:
            versions = _standard_libraries(base)
            if versions := versions & wanted if wanted else versions:
                break
        else:
            raise InputError(
                f"{given} is not a Python with its standard library. Name an interpreter such as .venv/bin/python, "
                "not a script that starts one."
            )
        if (version := max(versions)) < OLDEST:
            raise InputError(
                f"{given} is Python {version[0]}.{version[1]}, and the kernel needs {OLDEST[0]}.{OLDEST[1]} or later."
            )
        parts = [base / name for name in _INSTALLATION if not (base / name).is_symlink()]
        return cls(executable, environment if is_virtual else base, version, (*parts, *[environment] * is_virtual))

    @property
    def identity(self) -> str:
        return f"{self.executable} {self.executable.resolve()} {self.version}"

    def needs_beside(self, granted: Collection[Path]) -> list[Path]:
        """What lies in a granted folder is not granted again, since by now it may be a link to anywhere."""
        return [path for path in self.readable if not any(map(path.is_relative_to, granted))]

    def is_inside(self, folders: Iterable[Path]) -> bool:
        return any(folder in self.prefix.parents for folder in folders)


def _located(given: StrPath) -> Path:
    """The last link is not followed, since a virtual environment's interpreter is one."""
    name = os.fspath(given)
    path = Path(name).expanduser()
    if os.sep not in name and not os.path.lexists(path):
        path = Path(shutil.which(name) or path)
    if name and path.is_dir():
        path /= "bin/python"
    path = trust.resolve(path.parent) / path.name
    if not (os.path.isfile(path) and os.access(path, os.X_OK)):
        problem = "is a link to nothing" if path.is_symlink() and not os.path.exists(path) else "is not a program"
        raise InputError(f"The Python {name!r} {problem}. Name an interpreter such as .venv/bin/python.")
    return path


def _homes(settings: Path) -> list[Path]:
    homes = re.findall(r"^home *= *(/[^\0\n]*?) *$", trust.read_unchecked(settings), re.MULTILINE)
    return [Path(os.path.realpath(home)).parent for home in homes[:1]]


def _standard_libraries(base: Path) -> set[tuple[int, int]]:
    """The versions that `base` itself holds one for, with no link on the way."""
    landmarks = base.glob("lib*/python3.*/os.py")
    return _versions(path.parent for path in landmarks if os.path.realpath(path) == str(path))


def _versions(paths: Iterable[Path]) -> set[tuple[int, int]]:
    matches = (re.fullmatch(r"python3\.(\d{1,2})", path.name) for path in paths)
    return {(3, int(match[1])) for match in matches if match}
