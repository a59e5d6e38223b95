"""Writes what the agent did to the files as a patch that `git apply` takes.

It is made from the stored copies. Git is not run, since it obeys settings that the sandbox could have written.
"""

import base64
import hashlib
import io
import os
import re
import stat
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from .dependencies import NOT_STORED, dependency_folder, environment_of, is_disposable, is_watched
from .diffs import changed_files
from .entries import Entry
from .history import FileHistory
from .line_diffs import LineMatcher

MAX_TEXT_BYTES = 10 * 2**20
_LINK, _BINARY_LINE = b"120000", 52
_LENGTH_LETTERS = b" ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
# `git apply` refuses a whole patch over one name that could stand for `.git` on some file system.
_REFUSED = re.compile(r"(?:^|[/\\])(?:\.git|git~1)[. ]*(?:[/\\:]|\Z)", re.IGNORECASE)
_ESCAPED = re.compile(rb'[^ -~]|["\\]')


@dataclass
class Patch:
    """`files` are the paths that `content` changes. `left_out` says why it lacks others that git does not ignore.

    `root` is the repository that the paths in `content` start from, if that lies above the working folder.
    """

    content: bytes = b""
    files: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    root: Path | None = None


class Blob(NamedTuple):
    """A file or a link, as git sees it."""

    mode: bytes
    content: bytes


def make_patch(files: FileHistory, position: int) -> Patch:
    """Of the agent's changes since `position`, less ignored files, installed packages and caches."""
    if files.problem:
        return Patch(left_out={"every file": files.problem})
    files.require_record(position)
    patch, sections = Patch(), []
    changes, untracked = changed_files(files, position), files.untracked_changes(position)
    from .repository import Repository  # dulwich is slow to import.

    repository = Repository.around(files.folder.root, follows_pointer=".git" not in files.changes(0))
    if repository.prefix:
        patch.root = repository.root
    environments = [environment_of(folder) for folder in untracked]
    for folder in environments:
        # A virtual environment may hold a `.gitignore` for all of itself.
        if not (repository.ignores(folder, is_folder=True) or repository.ignores(f"{folder}/pyvenv.cfg")):
            patch.left_out[folder] = NOT_STORED
    prefixes = tuple(f"{folder}/" for folder in environments)
    for path, (before, after) in changes.items():
        is_installed = dependency_folder(path) not in ("", path) and is_watched(path)
        if is_disposable(path) or is_installed or path.startswith(prefixes) or repository.ignores(path):
            continue
        try:
            section = _file_sections(repository.prefix + path, _blob(files, before), _blob(files, after))
        except OSError as error:
            patch.left_out[path] = error.strerror or str(error)
            continue
        if section:
            patch.files.append(path)
            sections.append(section)
    patch.content = b"".join(sections)
    return patch


def _blob(files: FileHistory, entry: Entry | None) -> Blob | None:
    if entry is None or entry.kind not in (stat.S_IFREG, stat.S_IFLNK):
        return None
    if not entry.is_stored:
        raise OSError(0, "no copy of it could be stored")
    if not entry.is_file:
        return Blob(_LINK, os.fsencode(entry.content))
    return Blob(b"100755" if entry.mode & stat.S_IXUSR else b"100644", files.content(entry.content))


def _file_sections(path: str, old: Blob | None, new: Blob | None) -> bytes:
    if old == new:
        return b""
    if _REFUSED.search(path) or (new and new.mode == _LINK and ".gitmodules" in path.lower().split("/")):
        raise OSError(0, "git refuses that name")
    if old and new and (old.mode == _LINK) != (new.mode == _LINK):
        return b"".join([*_section(path, old, None), *_section(path, None, new)])
    return b"".join(_section(path, old, new))


def _section(path: str, old: Blob | None, new: Blob | None) -> Iterator[bytes]:
    a, b = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    yield b"diff --git %s %s\n" % (a, b)
    if new and not old:
        yield b"new file mode %s\n" % new.mode
    elif old and not new:
        yield b"deleted file mode %s\n" % old.mode
    elif old and new and old.mode != new.mode:
        yield b"old mode %s\nnew mode %s\n" % (old.mode, new.mode)
    if old and new and old.content == new.content:
        return
    mode = b" " + old.mode if old and new and old.mode == new.mode else b""
    yield b"index %s..%s%s\n" % (_object_id(old), _object_id(new), mode)
    before, after = old.content if old else b"", new.content if new else b""
    if any(b"\0" in content or len(content) > MAX_TEXT_BYTES for content in (before, after)):
        yield b"GIT binary patch\n"
        yield from _literal(after)
        yield from _literal(before)  # For `git apply --reverse`.
    elif before != after:
        yield b"--- %s\n+++ %s\n" % (a if old else b"/dev/null", b if new else b"/dev/null")
        yield from _hunks(io.BytesIO(before).readlines(), io.BytesIO(after).readlines())


def _hunks(old: list[bytes], new: list[bytes]) -> Iterator[bytes]:
    for group in LineMatcher(old, new).get_grouped_opcodes():
        yield b"@@ -%s +%s @@\n" % (_span(group[0][1], group[-1][2]), _span(group[0][3], group[-1][4]))
        for kind, i, old_end, j, new_end in group:
            sides = [(b" ", old[i:old_end])] if kind == "equal" else [(b"-", old[i:old_end]), (b"+", new[j:new_end])]
            for sign, lines in sides:
                for line in lines:
                    yield sign + line + (b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n")


def _span(start: int, end: int) -> bytes:
    return b"%d,%d" % (start + (end > start), end - start)


def _literal(content: bytes) -> Iterator[bytes]:
    yield b"literal %d\n" % len(content)
    packed = zlib.compress(content)
    for start in range(0, len(packed), _BINARY_LINE):
        piece = packed[start : start + _BINARY_LINE]
        yield b"%c%s\n" % (_LENGTH_LETTERS[len(piece)], base64.b85encode(piece, pad=True))
    yield b"\n"


def _object_id(blob: Blob | None) -> bytes:
    if blob is None:
        return b"0" * 40
    return hashlib.sha1(b"blob %d\0%s" % (len(blob.content), blob.content), usedforsecurity=False).hexdigest().encode()


def _quoted(name: str) -> bytes:
    """Also for a space, which git leaves bare, and then cannot always read back."""
    plain = os.fsencode(name)
    escaped = _ESCAPED.sub(lambda match: b"\\%03o" % match[0][0], plain)
    return plain if escaped == plain and " " not in name else b'"%s"' % escaped
