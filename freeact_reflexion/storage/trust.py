"""Remembers which folders sandboxed code could write, so that it cannot plant settings there.

The record is kept per user, outside every workspace: one small file for each folder that was
exposed, one for each settings file whose present content no sandbox wrote, and one for each answer
to the question whether a file's powerful settings may be obeyed.
"""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

import platformdirs

from ..common.text import decoded
from ..errors import InputError

MAX_SETTINGS_BYTES = 2**20


def record_folder() -> Path:
    return platformdirs.user_state_path("freeact-reflexion") / "trust-1"


def rules_folder() -> Path:
    """Where the rules are that follow the user to every workspace. No sandbox may reach it."""
    return platformdirs.user_data_path("freeact-reflexion") / "user-rules"


def expose(folder: Path, settings_files: Iterable[Path]) -> None:
    """Note that sandboxed code is about to get write access to `folder`."""
    for path in settings_files:
        if folder in path.parents and path.is_file() and not was_exposed(path):
            approve(path)  # It is older than any sandbox here, and so the user's own.
    _write("exposed", folder, os.fsencode(folder))


def read_unchecked(path: Path) -> str:
    """A settings file's text, whoever wrote it, so that the user can be asked about it."""
    return decoded(_content(path))


def read_settings(path: Path) -> str | None:
    """A settings file's text, or None if sandboxed code may have written it."""
    content = _content(path)
    entry = _entry("approved", _located(path))
    if was_exposed(path) and not (entry.exists() and entry.read_bytes() == hashlib.sha256(content).digest()):
        return None
    return decoded(content)


def needs_consent(path: Path) -> InputError:
    return InputError(
        f"{path} is new or changed, in a folder that sandboxed code could write. "
        "Read it, and if it is yours, pass --trust-settings once."
    )


def _content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_SETTINGS_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(content) > MAX_SETTINGS_BYTES:
        raise InputError(f"{path} is over 1 MB, too large for a settings file.")
    return content


def was_exposed(path: Path) -> bool:
    """Whether sandboxed code could ever have made `path`, or what it links to."""
    places = {*_located(path).parents, *path.resolve().parents}
    return any(_entry("exposed", place).exists() for place in places)


def approve(path: Path) -> None:
    _write("approved", _located(path), hashlib.sha256(_content(path)).digest())


def note_our_workspace(path: Path) -> None:
    """Note that the host is making this workspace, where sandboxed code could have made one too."""
    if was_exposed(path):
        _write("workspaces", _located(path), b"")


def is_our_workspace(path: Path) -> bool:
    return not was_exposed(path) or _entry("workspaces", _located(path)).exists()


def consent(path: Path, content: str) -> bool | None:
    """What the user said to the powerful settings of this very content, if they were asked."""
    entry = _entry("consent", _version_of(path, content))
    return entry.read_bytes() == b"yes" if entry.exists() else None


def record_consent(path: Path, content: str, answer: bool) -> None:
    _write("consent", _version_of(path, content), b"yes" if answer else b"no")


def _version_of(path: Path, content: str) -> Path:
    return _located(path) / hashlib.sha256(content.encode(errors="replace")).hexdigest()


def resolve(path: Path) -> Path:
    """The real path, unless the way to it leads through a link that a sandbox could have made."""
    path = path.expanduser().absolute()
    for part in (path, *path.parents):
        if part.is_symlink() and any(_entry("exposed", p).exists() for p in _located(part).parents):
            raise InputError(
                f"{part} is a link in a folder that sandboxed code could write, so it is not "
                f"followed. If you mean {part.resolve()}, name that instead."
            )
    return path.resolve()


def _located(path: Path) -> Path:
    return path.absolute().parent.resolve() / path.name


def _entry(kind: str, path: Path) -> Path:
    return record_folder() / kind / hashlib.sha256(os.fsencode(path)).hexdigest()


def _write(kind: str, path: Path, content: bytes) -> None:
    entry = _entry(kind, path)
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        entry.write_bytes(content)
    except OSError as error:
        raise unwritable(error) from error


def unwritable(error: OSError) -> InputError:
    return InputError(
        f"Cannot write {record_folder().parent} ({error.strerror}). Set XDG_STATE_HOME to a folder that you can write."
    )
