"""Finds the skills among a source's files, and writes one out as a plain folder."""

import contextlib
import hashlib
import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..common.text import decoded
from ..errors import InputError
from .skill import MAX_FILE_BYTES, module_name, split_page
from .sources import Entry, Source, folder_files

PAGE = "SKILL.md"
MAX_SKILLS = 2_000
MAX_FILES = 5_000
MAX_BYTES = 100 * 2**20
MAX_LINK_DEPTH = 8
MAX_NAME = 64


@dataclass(frozen=True)
class Found:
    """A skill in a source. `name` is for its folder, and `files` go by their paths within it."""

    name: str
    path: str
    files: dict[str, Entry]


def find_skills(source: Source) -> list[Found]:
    """Shallowest first. A SKILL.md inside another skill is one of its files, unless it is in a `skills` folder."""
    pages = (path for path in source.files if posixpath.basename(path).lower() == PAGE.lower())
    folders: dict[str, dict[str, Entry]] = {}
    for folder in sorted(map(posixpath.dirname, pages), key=lambda path: (len(_parents(path)), path)):
        outer = next((parent for parent in _parents(folder) if parent in folders), None)
        if outer is None or "skills" in folder.removeprefix(outer).split("/"):
            folders[folder] = {}
    if len(folders) > MAX_SKILLS:
        raise InputError(f"{source.place} holds over {MAX_SKILLS:,} skills. Name a folder with fewer.")
    for path, entry in source.files.items():
        if (owner := next((parent for parent in _parents(path) if parent in folders), None)) is not None:
            inner = path.removeprefix(owner).lstrip("/")
            folders[owner][PAGE if inner.lower() == PAGE.lower() else inner] = entry
    top = re.split(r"[/\\:]", source.place.rstrip("/"))[-1].removesuffix(".git")
    return [Found(_name(posixpath.basename(path) or top, files), path, files) for path, files in folders.items()]


def unpack(found: Found, folder: Path) -> None:
    """A link becomes a copy of what it points to, and the page loses any claim to be verified."""
    size = 0
    for count, (path, entry) in enumerate(_without_links(found.files, "", "", 0), 1):
        size += entry.size
        if count > MAX_FILES or size > MAX_BYTES:
            raise InputError(f"it is over the limit of {MAX_FILES:,} files and {MAX_BYTES >> 20} MB")
        if re.search(r"\\|(^|/)\.{0,2}(/|$)", path) or (os.name == "nt" and ":" in path):
            raise InputError(f"{path!r} is not a safe name for a file")
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(entry.read())
        if entry.kind == "program":
            (folder / path).chmod(0o755)
    front, body = split_page(decoded((folder / PAGE).read_bytes()))
    metadata = front.get("metadata")
    if isinstance(metadata, dict) and "freeact-format" in metadata and metadata.get("status") == "verified":
        metadata["status"] = "unverified"
        (folder / PAGE).write_bytes(_page(front, body))


def digest_of_folder(folder: Path) -> str:
    """It stays the same when the user confirms the skill, which rewrites the front matter."""
    digest = hashlib.sha256()
    for path, entry in folder_files(folder).items():
        content = b"" if entry.kind == "other" else entry.read()
        if path == PAGE:
            with contextlib.suppress(InputError):
                front, body = split_page(decoded(content))
                if isinstance(metadata := front.get("metadata"), dict):
                    front["metadata"] = {k: v for k, v in metadata.items() if k not in ("status", "digest")}
                content = _page(front, body)
        digest.update(os.fsencode(path) + b"\0" + hashlib.sha256(content).digest())
    return digest.hexdigest()


def _page(front: Mapping[str, object], body: str) -> bytes:
    import yaml

    dumped = yaml.safe_dump(front, sort_keys=False, allow_unicode=True, width=10_000)
    return f"---\n{dumped}---\n{body}".encode(errors="replace")


def _parents(path: str) -> list[str]:
    """Nearest first. The top of the source is the empty path."""
    parts = path.split("/") if path else []
    return ["/".join(parts[:length]) for length in reversed(range(len(parts)))]


def _name(folder: str, files: Mapping[str, Entry]) -> str:
    """The page's own `name`, unless the skill's module goes by the folder's."""
    stated, page = "", files.get(PAGE)
    script = f"scripts/{module_name(folder)}"
    has_module = f"{script}.py" in files or f"{script}/__init__.py" in files
    if page and page.kind in ("file", "program") and page.size <= MAX_FILE_BYTES and not has_module:
        with contextlib.suppress(InputError, OSError):
            name = split_page(decoded(page.read()))[0].get("name")
            stated = name if isinstance(name, str) else ""
    names = ("-".join(re.findall(r"[^\W_]+", text.lower()))[:MAX_NAME].strip("-") for text in (stated, folder))
    return next(filter(None, names), "skill")


def _without_links(files: Mapping[str, Entry], inside: str, place: str, depth: int) -> Iterator[tuple[str, Entry]]:
    """The file or folder `inside`, as if it were at `place`."""
    below = {path: entry for path, entry in files.items() if not inside or f"{path}/".startswith(f"{inside}/")}
    if not below or depth > MAX_LINK_DEPTH:
        raise InputError(f"{place} is a link that leads to nothing in the skill, or in a circle")
    for path, entry in below.items():
        new = place + path.removeprefix(inside)
        if entry.kind == "other":
            raise InputError(f"{path} is a submodule or a special file, which is not copied")
        if entry.kind != "link":
            yield new, entry
            continue
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), os.fsdecode(entry.read())))
        if target.partition("/")[0] in ("", ".."):
            raise InputError(f"{path} is a link that leaves the skill's folder")
        yield from _without_links(files, target, new, depth + 1)
