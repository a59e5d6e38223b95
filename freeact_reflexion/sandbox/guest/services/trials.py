"""Sets the scene for trying a skill out, in a sandbox that works in its own scratch space."""

from __future__ import annotations

import base64
import contextlib
import fnmatch
import hashlib
import os
import shutil
import stat
import sys
import tempfile
from typing import Any

_before: dict[str, tuple[int, str]] = {}
_opened: set[str] = set()
_replaced: set[str] = set()


def begin_trial(name: str, source: str) -> None:
    if os.path.dirname(os.getcwd()) != os.path.dirname(os.environ["HOME"]):
        raise RuntimeError("this is not a trial sandbox")
    for entry in os.scandir():
        shutil.rmtree(entry.path, ignore_errors=True) if entry.is_dir(follow_symlinks=False) else os.unlink(entry.path)
    if name:
        folder = tempfile.mkdtemp()
        _write(os.path.join(folder, f"{name}.py"), source.encode())
        sys.path.append(folder)


def copy_folder(source: str, mentioned: list[str], earlier: dict[str, Any], max_bytes: int, max_files: int) -> None:
    """Copy files until a limit is met, those that the call mentions first."""
    patterns = [os.path.normpath(text) for text in mentioned]

    def is_mentioned(path: str) -> bool:
        return any(fnmatch.fnmatch(path, p) or path.startswith(p + os.sep) for p in patterns)

    for path in sorted(_files(source, 20 * max_files), key=is_mentioned, reverse=True)[:max_files]:
        original = os.path.join(source, path)
        with contextlib.suppress(OSError):
            status = os.stat(original)
            if path not in earlier and stat.S_ISREG(status.st_mode) and status.st_size <= max_bytes:
                max_bytes -= status.st_size
                os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
                shutil.copy2(original, path)
    for path, content in earlier.items():
        if content is not None:
            _write(path, base64.b64decode(content))
        elif os.path.dirname(path) not in earlier:
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    _watch(mentioned)
    _watch_replacements()


def place_inputs(source: str, wanted: dict[str, str], given: dict[str, str]) -> list[str]:
    """Put a test's inputs in place, and return those that are not to be had."""
    missing = []
    for path, digest in wanted.items():
        original = os.path.join(source, path)
        if path in given:
            _write(path, base64.b64decode(given[path]))
        elif source and os.path.isfile(original) and _digest(original) == digest:
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
            shutil.copy(original, path)
        else:
            missing.append(path)
    _watch([])
    return missing


def trial_files() -> dict[str, dict[str, str]]:
    """The digests of the files that were read, as they were then, and of the text files written."""
    opened = {os.path.relpath(path) for path in list(_opened)}
    for path in _replaced:
        _before.pop(path, None)
    present = _files(".", 100_000)
    gone = _before.keys() - set(present)
    changed = [p for p in present if p not in _before or (_stamp(p) != _before[p][0] and _digest(p) != _before[p][1])]
    return {
        "read": {path: _before[path][1] for path in sorted(_before.keys() & {*opened, *changed, *gone})},
        "written": {path: _digest(path) if _is_text(path) else "" for path in sorted(changed)},
    }


def folders() -> list[str]:
    return [os.path.relpath(folder) for folder, _, _ in os.walk(".")]


def make_folders(paths: list[str]) -> None:
    for path in paths:
        os.makedirs(path, exist_ok=True)


def read_inputs(source: str, paths: list[str], max_bytes: int) -> list[str]:
    contents = []
    for path in (os.path.join(source, path) for path in paths):
        if (size := os.path.getsize(path)) <= max_bytes:
            max_bytes -= size
            with open(path, "rb") as file:
                contents.append(base64.b64encode(file.read()).decode())
    return contents


def _watch(mentioned: list[str]) -> None:
    _before.update((path, (_stamp(path), _digest(path))) for path in _files(".", 100_000))
    _opened.update(path for path in map(os.path.normpath, mentioned) if path in _before)

    def on_audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "sqlite3.connect") and isinstance(arguments[0], (str, os.PathLike)):
            _opened.add(os.fsdecode(arguments[0]) or ".")

    sys.addaudithook(on_audit)


def _watch_replacements() -> None:
    """A file that is emptied before it is read is a result and no input, even if it ends as it began."""
    seen: set[str] = set()

    def on_audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "sqlite3.connect") and isinstance(arguments[0], (str, os.PathLike)):
            path = os.path.relpath(os.fsdecode(arguments[0]) or ".")
            if event == "open" and arguments[2] & os.O_TRUNC and path not in seen:
                _replaced.add(path)
            seen.add(path)

    sys.addaudithook(on_audit)


def _files(root: str, limit: int) -> list[str]:
    files: list[str] = []
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith((".", "node_modules"))]
        paths = (os.path.join(folder, name) for name in names)
        files += [os.path.relpath(path, root) for path in paths if os.path.isfile(path)]
        if len(files) > limit:
            break
    return files


def _write(path: str, content: bytes) -> None:
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "wb") as file:
        file.write(content)


def _stamp(path: str) -> int:
    return os.stat(path).st_mtime_ns


def _digest(path: str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


def _is_text(path: str) -> bool:
    with open(path, "rb") as file:
        return b"\0" not in file.read(4096) and not path.endswith((".svg", ".pdf"))
