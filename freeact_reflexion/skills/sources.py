"""Lists the files of a folder or of a git commit, without running any of them and without following a link.

A repository is fetched bare and read object by object. With no checkout there is no hook, filter or submodule.
"""

import contextlib
import functools
import os
import re
import stat
import subprocess
import tempfile
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Literal

from ..common.text import one_line
from ..errors import InputError
from ..storage import trust

MAX_LISTED_FILES = 200_000
FETCH_SECONDS = 300
PROTOCOLS = ("https", "http", "ssh", "git", "file")
# Never part of a skill that is added: other programs' state, secrets, and our own records.
LEFT_OUT = frozenset({".git", ".history", ".source.json", ".env", ".venv", "node_modules", "__pycache__", ".ds_store"})

_URL = re.compile(
    rf"(?:{'|'.join(PROTOCOLS)})://(?!-)(?![^/]*@-)\S.*|(?:\w[\w.-]*@)?\w[\w.-]+:(?![:-]|//)\S+", re.ASCII
)
_WEB_PAGE = re.compile(r"(https?://[^/]+/[^/]+/.+?)(?:/-)?/tree/([^/]+)/?(.*)")
_REF = re.compile(r"\w[\w./@+-]*", re.ASCII)
_LOGIN = re.compile(r"(?<=://)[^/@\s]*:[^/\s]*@|(?<=https://)[^/\s]*@|(?<=http://)[^/\s]*@")
# With these set, as they are inside a git hook, git would work on the user's own repository.
_OTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")


@dataclass(frozen=True)
class Entry:
    """`read` gives a file's content, or where a link points. An "other" is a submodule, a pipe or the like."""

    kind: Literal["file", "program", "link", "other"]
    size: int
    read: Callable[[], bytes]


@dataclass(frozen=True)
class Source:
    """`place` is a folder's full path, or a URL with no password. `files` has paths with / between their parts."""

    place: str
    ref: str
    commit: str
    files: dict[str, Entry]


@contextlib.contextmanager
def opened(given: str, ref: str = "", skipped: Collection[Path] = ()) -> Iterator[Source]:
    """The files can be read until the block ends. The folders in `skipped` are not entered."""
    if given and os.path.isdir(os.path.expanduser(given)):
        folder = trust.resolve(Path(given))
        if not ref and not ((folder / "HEAD").is_file() and (folder / "objects").is_dir()):
            yield Source(str(folder), "", _commit_of(folder), _limited(_walk(folder, "", skipped), given))
            return
        given = str(folder)
    elif os.path.isfile(given):
        raise InputError(f"{given} is a file. Name the folder that holds a SKILL.md, or a git URL.")
    elif not (given.isprintable() and _URL.fullmatch(given)):
        raise InputError(
            f"{one_line(_LOGIN.sub('', given), 200)!r} is neither a folder nor a git URL. "
            f"A URL starts with {', '.join(f'{name}://' for name in PROTOCOLS)} or user@host:."
        )
    under = ""
    if page := _WEB_PAGE.fullmatch(given):
        given, ref, under = page[1], ref or page[2], page[3].strip("/")
    with _fetched(given, ref) as source:
        inside = {path: entry for path, entry in source.files.items() if not under or path.startswith(f"{under}/")}
        yield replace(source, files=inside)


def folder_files(folder: Path) -> dict[str, Entry]:
    return _limited(_walk(folder, "", ()), str(folder))


def _limited(files: Iterator[tuple[str, Entry]], place: str) -> dict[str, Entry]:
    listed = {}
    for path, entry in files:
        listed[path] = entry
        if len(listed) > MAX_LISTED_FILES:
            raise InputError(f"{place} has over {MAX_LISTED_FILES:,} files. Name the folder that holds the skills.")
    return listed


def _walk(folder: Path, prefix: str, skipped: Collection[Path]) -> Iterator[tuple[str, Entry]]:
    try:
        found = [(path, path.lstat()) for path in sorted(folder.iterdir()) if path.name.lower() not in LEFT_OUT]
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from error
    for path, status in found:
        if stat.S_ISDIR(status.st_mode):
            if path not in skipped:
                yield from _walk(path, f"{prefix}{path.name}/", skipped)
        else:
            read = _link_target if stat.S_ISLNK(status.st_mode) else _content
            yield prefix + path.name, _entry(status.st_mode, status.st_size, functools.partial(read, path))


def _entry(mode: int, size: int, read: Callable[[], bytes]) -> Entry:
    if stat.S_ISREG(mode):
        return Entry("program" if mode & stat.S_IXUSR else "file", size, read)
    return Entry("link" if stat.S_ISLNK(mode) else "other", size, read)


def _link_target(path: Path) -> bytes:
    return os.fsencode(os.readlink(path))


def _content(path: Path) -> bytes:
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | getattr(os, "O_NOFOLLOW", 0))) as file:
        return file.read()


def _commit_of(folder: Path) -> str:
    """The commit that is checked out there, if it is part of a repository."""
    try:
        return _git("-C", str(folder), "rev-parse", "--verify", "HEAD").decode().strip()
    except InputError:
        return ""


@contextlib.contextmanager
def _fetched(url: str, ref: str) -> Iterator[Source]:
    place = _LOGIN.sub("", url)
    if ref and not _REF.fullmatch(ref):
        raise InputError(f"{one_line(ref, 80)!r} is not the name of a branch, a tag or a commit.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        here = f"--git-dir={folder}"
        try:
            _git("init", "--quiet", "--bare", "--template=", folder)
            _fetch(here, url, ref or "HEAD")
            commit = _git(here, "rev-parse", "--verify", "FETCH_HEAD^{commit}").decode().strip()
            listing = _git(here, "ls-tree", "-r", "-l", "-z", commit)
        except InputError as error:
            raise InputError(f"Cannot fetch {place}: {error}") from None
        command, pipe = _command(here, "cat-file", "--batch"), subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=_environment()) as reader:
            assert reader.stdin and reader.stdout
            read = functools.partial(_blob, reader.stdin, reader.stdout)
            yield Source(place, ref, commit, _limited(_tree(listing, read), place))


def _fetch(here: str, url: str, ref: str) -> None:
    fetch = (here, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc")
    try:
        _git(*fetch, "--depth=1", "--", url, ref)
    except InputError as error:
        if "shallow" not in str(error):  # A server of static files can only give the whole history.
            raise
        _git(*fetch, "--", url, ref)


def _tree(listing: bytes, read: Callable[[bytes], bytes]) -> Iterator[tuple[str, Entry]]:
    for row in filter(None, listing.split(b"\0")):
        facts, _, name = row.partition(b"\t")
        mode, _, blob, size = facts.split()
        if LEFT_OUT.isdisjoint((path := os.fsdecode(name)).lower().split("/")):
            yield path, _entry(int(mode, 8), int(size) if size.isdigit() else 0, functools.partial(read, blob))


def _blob(requests: IO[bytes], replies: IO[bytes], blob: bytes) -> bytes:
    requests.write(blob + b"\n")
    requests.flush()
    size = int(replies.readline().split()[2])
    return replies.read(size + 1)[:size]


def _git(*words: str) -> bytes:
    try:
        done = subprocess.run(
            _command(*words), stdin=subprocess.DEVNULL, capture_output=True, env=_environment(), timeout=FETCH_SECONDS
        )
    except FileNotFoundError:
        raise InputError("git is not installed. Install it, or download the skills and name their folder.") from None
    except subprocess.TimeoutExpired:
        raise InputError(f"git did not finish within {FETCH_SECONDS} s.") from None
    if done.returncode:
        raise InputError(one_line(_LOGIN.sub("", done.stderr.decode(errors="replace")).replace("fatal: ", "")))
    return done.stdout


def _command(*words: str) -> list[str]:
    """The user's own git settings hold, for their logins and proxies, but not their hooks."""
    return ["git", "-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false", *words]


def _environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in _OTHER_REPOSITORY}
    fixed = {"GIT_ALLOW_PROTOCOL": ":".join(PROTOCOLS), "GIT_NO_LAZY_FETCH": "1", "LC_ALL": "C"}
    return {**kept, **fixed, **({} if os.isatty(0) else {"GIT_TERMINAL_PROMPT": "0"})}
