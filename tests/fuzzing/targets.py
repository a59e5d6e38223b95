"""What must hold of each reader for any bytes at all. `seeds` are sound inputs to mutate."""

import contextlib
import io
import re
import tarfile
from functools import cache
from pathlib import Path

from fuzzing.input_targets import SEEDS
from rich.console import Console

from freeact_reflexion import InputError
from freeact_reflexion.cli.commands.sessions import replay
from freeact_reflexion.cli.terminal.screen import Screen
from freeact_reflexion.models.parsing import ReplyParser
from freeact_reflexion.reflection.learning import Learning
from freeact_reflexion.sessions.export.pages import as_html, as_markdown
from freeact_reflexion.sessions.export.scripts import as_notebook, as_script
from freeact_reflexion.sessions.export.transcript import read_transcript
from freeact_reflexion.sessions.log import SessionLog
from freeact_reflexion.sessions.state import SessionState
from freeact_reflexion.skills.drift.store import SHARED, ProfileStore
from freeact_reflexion.skills.library import Library
from freeact_reflexion.skills.offering import describe
from freeact_reflexion.skills.replays import read_replays
from freeact_reflexion.skills.skill import read_skill
from freeact_reflexion.skills.skill_index import views_of
from freeact_reflexion.skills.track_record import TrackRecord, with_record
from freeact_reflexion.storage.workspace import Workspace

SKILL_FILES = ("SKILL.md", "scripts/total_amount_column.py", "tests/replays.json", "../.record.json", SHARED)
BETWEEN_FILES = b"\n====\n"


def reply(data, folder):
    """The parse is the same however the reply is cut into chunks."""
    text, results = data[1:].decode(errors="replace"), []
    for size in (len(text) + 1, 1 + sum(data[:1]) % 9):
        parser = ReplyParser()
        for start in range(0, len(text), size):
            parser.feed(text[start : start + size])
        results.append(parser.close()[1])
    assert results[0] == results[1]


def session(data, folder):
    """A log is read, shown and exported, or else refused in words."""
    log = SessionLog(Workspace(folder), "s")
    log.path.parent.mkdir(exist_ok=True)
    log.path.write_bytes(data)
    with contextlib.suppress(InputError):
        log.summary()
        log.workdir().resolve()
        for _, events in SessionState().replay(log.read()):
            Learning.replayed(events)
        transcript = read_transcript(log, folder)
        as_html(transcript), as_markdown(transcript), as_script(transcript, []), as_notebook(transcript, [])
        replay(log, Screen(Console(file=io.StringIO())))


def skill(data, folder):
    """A skill is read, indexed and described, or else refused in words."""
    place = folder / "skills/total-amount-column"
    for name, content in zip(SKILL_FILES, data.split(BETWEEN_FILES) + [b""] * len(SKILL_FILES), strict=False):
        (place / name).parent.mkdir(parents=True, exist_ok=True)
        (place / name).write_bytes(content)
    with contextlib.suppress(InputError):
        found = read_skill(place)
        assert found.version >= 0
        assert describe(found)
        assert views_of(found)
        read_replays(place)
        with_record(found, TrackRecord(place.parent).read())
        ProfileStore(Library(Workspace(folder), [])).of(found)


@cache
def seeds(target):
    if target in SEEDS:
        return [text.encode() for text in SEEDS[target]]
    if target is reply:
        return [b"\1<think>a</think>So:\n1. ```python\n   s = '''\n```\n''' # `\n   ```\n~~~py no-run\nx\n~~~"]
    workspaces = [files_in(archive) for archive in sorted(Path(__file__).parents[1].glob("release/workspace-*"))]
    if target is skill:
        return [skill_in(files) for files in workspaces]
    logs = [data for files in workspaces for name, data in files.items() if re.search(r"/sessions/.*jsonl$", name)]
    return [*logs, *(short for log in logs for short in one_line_each(log))]


def files_in(path):
    with tarfile.open(path) as archive:
        return {entry.name: archive.extractfile(entry).read() for entry in archive if entry.isfile()}


def skill_in(files):
    """Version 1's archive has no profile."""
    parts = [files[f"workspace/skills/total-amount-column/{name}"] for name in SKILL_FILES[:3]]
    if profile := files.get("workspace/skill-profiles/total_amount_column.json"):
        return BETWEEN_FILES.join([*parts, files["workspace/skills/.record.json"], profile])
    return BETWEEN_FILES.join([*parts, b'{"format": 1, "skills": {"total_amount_column": {"worked": 1}}}'])


def one_line_each(log):
    """Short logs, which are quick to mutate."""
    header, *lines = log.splitlines(keepends=True)
    return [b"".join([header, *lines[:2], line]) for line in lines]


TARGETS = {target.__name__: target for target in (reply, session, skill, *SEEDS)}
