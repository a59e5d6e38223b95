"""What a tool call shows: code, output, plots and diffs. Those that read files block."""

from collections.abc import Callable, Mapping

from acp.schema import (
    ContentToolCallContent,
    FileEditToolCallContent,
    ImageContentBlock,
    ResourceContentBlock,
    ToolCallLocation,
)

from ...checkpoints.dependencies import is_disposable
from ...checkpoints.diffs import changed_files, lines_of, what_became_of
from ...checkpoints.entries import Change, Entry
from ...checkpoints.history import FileHistory
from ...common.text import as_on_screen, decoded, fenced, some_of, visible
from ...events import ExecutionResult
from ...models.images import load_images
from .outbox import escaped, text_block

MAX_PLOTS = 10
MAX_DIFFS = 50
MAX_DIFF_CHARACTERS = 5_000_000

Content = ContentToolCallContent | FileEditToolCallContent


def markdown(text: str) -> Content:
    return ContentToolCallContent(type="content", content=text_block(text))


def code_block(code: str) -> Content:
    return markdown(fenced(visible(code)))


def output_block(text: str) -> list[Content]:
    shown = as_on_screen(text)
    return [markdown(fenced(shown, "text"))] if shown.strip() else []


def result_of(result: ExecutionResult) -> list[Content]:
    contents = output_block(result.text)
    if result.failure and result.failure.findings:
        contents.append(markdown("\n\n".join(map(escaped, result.failure.findings))))
    for path in result.images[:MAX_PLOTS]:
        for image in load_images([path]):
            block = ImageContentBlock(type="image", data=image.data, mime_type="image/png")
            contents.append(ContentToolCallContent(type="content", content=block))
    for path in (*result.images[MAX_PLOTS:], *result.files):
        link = ResourceContentBlock(type="resource_link", name=path.name, uri=path.absolute().as_uri())
        contents.append(ContentToolCallContent(type="content", content=link))
    return contents


def changes_since(files: FileHistory, position: int) -> dict[str, Change]:
    """It does not block."""
    return {path: change for path, change in changed_files(files, position).items() if not is_disposable(path)}


def locations_of(files: FileHistory, changes: Mapping[str, Change]) -> list[ToolCallLocation]:
    paths = [path for path, (_, after) in changes.items() if after]
    return [ToolCallLocation(path=str(files.folder.root / path)) for path in paths[:MAX_DIFFS]]


def diffs_of(files: FileHistory, changes: Mapping[str, Change], mask: Callable[[str], str]) -> list[Content]:
    """Both versions come from the checkpoints, so no link of the sandbox's making is followed."""
    diffs: list[Content] = []
    others, room = [], MAX_DIFF_CHARACTERS
    for path, (before, after) in changes.items():
        has_room = len(diffs) < MAX_DIFFS and room > 0
        old, new = (_text_of(files, before), _text_of(files, after)) if has_room else (None, None)
        if old is None or new is None or old == new:
            others.append(what_became_of(path, before, after))
            continue
        room -= len(old) + len(new)
        whole_path, old = str(files.folder.root / path), mask(old) if before else None
        diffs.append(FileEditToolCallContent(type="diff", path=whole_path, old_text=old, new_text=mask(new)))
        if after is None:  # Its diff would look the same if it had been emptied.
            others.append(what_became_of(path, before, after))
    return [*diffs, markdown(escaped(f"{some_of(others, MAX_DIFFS)}."))] if others else diffs


def _text_of(files: FileHistory, entry: Entry | None) -> str | None:
    """None for what cannot be shown as text."""
    if lines_of(files, entry) is None:
        return None
    return decoded(files.content(entry.content)) if entry else ""
