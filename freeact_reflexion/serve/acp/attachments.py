"""Turns a prompt's blocks into a task and its images.

A task counts as the user's own words, from which the model may keep a rule unasked. So a file's content never enters
it: the task names the file, and code reads it.
"""

import base64
import hashlib
import io
import json
import re
import secrets
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit
from urllib.request import url2pathname

from acp import schema

from ...common.text import decoded, one_line
from ...errors import InputError
from ...sandbox.protocol import Sandbox
from ...storage import trust
from ...storage.workspace import Workspace

MAX_LINKED_BYTES = 2**30
MAX_COMPARED_BYTES = 2**27

_SEEN_BY_MODELS = (".png", ".jpg", ".jpeg")
_LINES = re.compile(r"L(\d{1,9})(?:[:-]L?(\d{1,9}))?")


def folder_for(workspace: Workspace, workdir: Path) -> Path:
    """Where attachments are kept that are not files of the project. The sandbox can read it, and not change it."""
    return trust.resolve(workspace.root / "attachments" / workspace.key_of(workdir))


class Attachments:
    """For one prompt. Its methods block."""

    def __init__(self, folder: Path, sandbox: Sandbox) -> None:
        self.images: list[Path] = []
        self._folder = folder
        self._sandbox = sandbox

    def task_from(self, blocks: Sequence[Any]) -> str:
        task = ""
        for block in blocks:
            try:
                words = self._words_for(block)
            except InputError:
                raise
            except (OSError, ValueError) as error:
                cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else error
                raise InputError(f"An attachment cannot be read ({one_line(str(cause))}). Nothing was sent.") from error
            touches = task[-1:].strip() and words[:1].strip() and words[0] not in ".,;:!?)"
            task += " " * bool(touches) + words
        return task.strip()

    def _words_for(self, block: Any) -> str:
        match block:
            case schema.TextContentBlock(text=text):
                return text.encode(errors="replace").decode()
            case schema.ImageContentBlock(data=data):
                return self._name_of(self._keep(*_as_png_or_jpeg(base64.b64decode(data))))
            case schema.ResourceContentBlock(uri=uri):
                return self._linked(uri)
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents(uri=uri, text=text)):
                return self._embedded(uri, text.encode(errors="replace"), text)
            case schema.EmbeddedResourceContentBlock(resource=schema.BlobResourceContents(uri=uri, blob=blob)):
                return self._embedded(uri, base64.b64decode(blob), None)
        raise InputError(f"A prompt can hold text, images and files, but no {block.type}. Nothing was sent.")

    def _linked(self, uri: str) -> str:
        if (path := _path_of(uri)) is None:
            return quote(uri, safe="%/:?#[]@!$&()*+,;=")
        if not path.exists():
            raise InputError(f"There is no file {path}. Save it first. Nothing was sent.")
        if not self._is_in_reach(path):
            if not path.is_file() or path.stat().st_size > MAX_LINKED_BYTES:
                raise InputError(f"{path} is not a file of at most 1 GB. Add --mount to let the agent reach it.")
            with path.open("rb") as source:
                path = self._keep(source, path.name)
        return self._name_of(path) + _lines_in(uri)

    def _embedded(self, uri: str, content: bytes, text: str | None) -> str:
        """The file itself is named if it has this content. It does not if the editor has changes that are not saved."""
        path, lines = _path_of(uri), _lines_in(uri)
        if not (path and self._is_in_reach(path) and path.is_file()):
            name = unquote(urlsplit(uri).path).rstrip("/").rpartition("/")[2]
            return self._name_of(self._keep(io.BytesIO(content), name))
        if path.stat().st_size <= MAX_COMPARED_BYTES:
            saved = path.read_bytes()
            if saved == content or (text and _holds(decoded(saved), text.replace("\r\n", "\n"), bool(lines))):
                return self._name_of(path) + lines
        copy = self._name_of(self._keep(io.BytesIO(content), path.name))
        return f"{self._name_of(path)}{lines} (as the editor shows it: {copy})"

    def _is_in_reach(self, path: Path) -> bool:
        return any(path.is_relative_to(grant.path) for grant in self._sandbox.spec.grants)

    def _keep(self, source: io.BytesIO | io.BufferedReader, name: str) -> Path:
        """The same content is kept once."""
        digest = hashlib.file_digest(source, "sha256").hexdigest()[:12]
        plain_name = re.sub(r"[^\w.-]+", "_", name)[-60:].lstrip(".") or "attachment.txt"
        path = trust.resolve(self._folder / digest / plain_name)
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            draft = path.with_name(f".draft-{secrets.token_hex(4)}")
            source.seek(0)
            try:
                with draft.open("xb") as copy:
                    shutil.copyfileobj(source, copy)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
        return path

    def _name_of(self, path: Path) -> str:
        """As code would open it."""
        if path.suffix.lower() in _SEEN_BY_MODELS and path.is_file() and path not in self.images:
            self.images.append(path)
        workdir = self._sandbox.spec.workdir
        is_projects = workdir and path.is_relative_to(workdir) and not path.is_relative_to(self._folder)
        name = path.relative_to(workdir).as_posix() if workdir and is_projects else self._sandbox.guest_path(path)
        return json.dumps(name, ensure_ascii=False) if re.search(r'[\s"]', name) else name


def _path_of(uri: str) -> Path | None:
    parts = urlsplit(uri)
    if parts.scheme == "file" and parts.netloc in ("", "localhost"):
        return trust.resolve(Path(url2pathname(parts.path)))
    return trust.resolve(Path(uri)) if Path(uri).is_absolute() else None


def _lines_in(uri: str) -> str:
    """An editor marks a selection in the address, as in #L3:7."""
    if not (lines := _LINES.fullmatch(urlsplit(uri).fragment)):
        return ""
    return f" (line {lines[1]})" if lines[2] in (None, lines[1]) else f" (lines {lines[1]} to {lines[2]})"


def _holds(saved: str, text: str, is_selection: bool) -> bool:
    return text in saved if is_selection else text == saved


def _as_png_or_jpeg(content: bytes) -> tuple[io.BytesIO, str]:
    """The image and a name for it. Editors also paste other formats, which models are not shown."""
    from PIL import Image

    try:
        with Image.open(io.BytesIO(content), formats=["PNG", "JPEG", "GIF", "WEBP", "BMP"]) as picture:
            if picture.format in ("PNG", "JPEG", "MPO"):
                return io.BytesIO(content), "image.png" if picture.format == "PNG" else "image.jpg"
            picture.convert("RGBA").save(converted := io.BytesIO(), "PNG")
    except (OSError, SyntaxError, Image.DecompressionBombError):
        raise InputError("An image is damaged, or is not PNG, JPEG, GIF, WebP or BMP. Nothing was sent.") from None
    return converted, "image.png"
