"""The plots and rich output of a session, as HTML that needs no other file."""

import base64
import contextlib
import io
import re
from collections.abc import Callable
from html import escape
from pathlib import Path, PurePosixPath

from PIL import Image

from ....checkpoints.journal import Journal
from ....checkpoints.objects import Objects
from ....common.optional import RICH_OUTPUT
from ....errors import InputError
from ....storage.workspace import Workspace
from ...log import SessionLog
from .selection import Section

MAX_FILE_BYTES = 20 * 2**20
MAX_TOTAL_BYTES = 100 * 2**20
PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg")


class Figures:
    """`problems` says what could not be shown. `tidy` is applied to the text of rich output."""

    def __init__(self, workspace: Workspace, log: SessionLog, tidy: Callable[[str], str]) -> None:
        self.problems: list[str] = []
        self._outputs = workspace.outputs
        self._tidy = tidy
        self._room = MAX_TOTAL_BYTES
        store = workspace.checkpoints / workspace.key_of(log.workdir())
        self._objects = Objects(store / "objects")
        self._journal = Journal(store / f"{log.id}.jsonl")
        with contextlib.suppress(OSError, InputError):  # It may have been pruned, which `saved` then reports.
            self._journal.load()

    def displayed(self, path: Path) -> str:
        """What an action displayed. It is looked for by name, so that the workspace may have been moved."""
        folder = self._outputs / path.parent.name
        file = folder / path.name

        def read() -> bytes:
            if folder.is_symlink() or file.is_symlink() or not file.is_file():
                raise FileNotFoundError(0, "it is gone")
            with file.open("rb") as opened:
                return opened.read(MAX_FILE_BYTES + 1)

        return self._figure(str(file), "Plot", read)

    def saved(self, section: Section, name: str, label: str = "") -> str:
        """A picture in the working folder, as the turn left it. Since then it may have been overwritten."""

        def read() -> bytes:
            entry = self._journal.since(section.start).get(name, (None, None))[1]
            if section.end is not None:
                entry = self._journal.found_since(section.end).get(name, entry)
            if entry is None or not entry.is_file:
                raise FileNotFoundError(0, "no copy of it is kept")
            with self._objects.open(entry.content) as opened:
                return opened.read(MAX_FILE_BYTES + 1)

        return self._figure(name, label or PurePosixPath(name).name, read)

    def _figure(self, name: str, label: str, read: Callable[[], bytes]) -> str:
        try:
            html = self._as_html(read(), PurePosixPath(name).suffix.lower(), label)
        except (OSError, ValueError) as error:
            self.problems.append(f"{name} is not shown: {getattr(error, 'strerror', None) or error}.")
            return '<span class="missing">A figure could not be included here.</span>'
        self._room -= len(html)
        return html

    def _as_html(self, content: bytes, suffix: str, label: str) -> str:
        if len(content) > MAX_FILE_BYTES:
            raise ValueError(f"it is over {MAX_FILE_BYTES >> 20} MB")
        if self._room <= 0:
            raise ValueError(f"the report already holds {MAX_TOTAL_BYTES >> 20} MB of figures")
        if suffix not in (".html", ".svg"):
            return _image(_raster(content), label)
        if reason := RICH_OUTPUT.why_absent():
            raise ValueError(reason.removesuffix("."))
        from .sanitizing import inert_html, inert_svg

        markup = content.decode(errors="replace")
        if suffix == ".svg":
            return _image(inert_svg(self._tidy(markup)), label)
        if "Plotly.newPlot(" in markup:
            from .plotly_charts import as_svg  # matplotlib is slow to import.

            chart = _image(inert_svg(self._tidy(as_svg(markup))), label)
            return f"{chart}<figcaption>Redrawn from an interactive chart</figcaption>"
        html = inert_html(self._tidy(markup))
        if not ("<img" in html or re.sub("<[^>]*>", "", html).strip()):
            raise ValueError("it shows nothing without scripts or other files")
        return html


def _image(source: str, label: str) -> str:
    if not source:
        raise ValueError("it is not a picture")
    return f'<img alt="{escape(label)}" src="{source}">'


def _raster(content: bytes) -> str:
    with (
        contextlib.suppress(OSError, Image.DecompressionBombError),
        Image.open(io.BytesIO(content), formats=["PNG", "JPEG", "GIF", "WEBP"]) as image,
    ):
        return f"data:{image.get_format_mimetype()};base64,{base64.b64encode(content).decode()}"
    return ""
