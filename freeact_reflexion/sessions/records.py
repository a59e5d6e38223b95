"""The lines of a session's log: events, and a few records that only a resume needs."""

import dataclasses
import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import PurePath
from typing import Any

from .. import events
from ..models.base import Message
from ..storage.jsonlines import Json
from .old_logs import with_remarks

FORMAT = 1
# These fields hold one of a few words. A secret may share eight letters with one, and masking would break the log.
_FIXED_WORDS = ("role", "status", "outcome", "kind", "purpose", "scope")


@dataclass(frozen=True)
class Header:
    workdir: str
    model: str
    time: str
    format: int = FORMAT


@dataclass(frozen=True)
class Said:
    """The conversation is now its first `keep` messages, and then `messages`."""

    keep: int
    messages: tuple[Message, ...]
    task: int
    brief: str | None = None


@dataclass(frozen=True)
class Checkpointed:
    """The position in the journal of files at which the turn that has just started began."""

    files: int


@dataclass(frozen=True)
class Undoing:
    """The position that a redo goes back to. An undo is finished by its `Restored` event."""

    files: int


@dataclass(frozen=True)
class Waiting:
    """What a turn needs to go on from the request for approval that follows.

    `delivered` counts the user's messages that are in the conversation, and `options` names the turn's.
    """

    id: str
    is_inside_action: bool
    delivered: int
    options: tuple[str, ...]


Record = events.Event | Header | Said | Checkpointed | Undoing | Waiting

# A line's `type`. These names are stored, so they stay the same if a class is renamed.
TYPES: dict[str, type] = {
    "Header": Header,
    "Said": Said,
    "Checkpointed": Checkpointed,
    "Undoing": Undoing,
    "Waiting": Waiting,
    "Notice": events.Notice,
    "Progress": events.Progress,
    "TurnStarted": events.TurnStarted,
    "TurnResumed": events.TurnResumed,
    "InputsGiven": events.InputsGiven,
    "Steered": events.Steered,
    "AttemptStarted": events.AttemptStarted,
    "TextChunk": events.TextChunk,
    "ThinkingChunk": events.ThinkingChunk,
    "Replied": events.Replied,
    "ModelRetrying": events.ModelRetrying,
    "ModelCalled": events.ModelCalled,
    "ActionStarted": events.ActionStarted,
    "OutputChunk": events.OutputChunk,
    "ActionFinished": events.ActionFinished,
    "ApprovalRequested": events.ApprovalRequested,
    "ApprovalClosed": events.ApprovalClosed,
    "ApprovalDecided": events.ApprovalDecided,
    "ToolCalled": events.ToolCalled,
    "SubagentStarted": events.SubagentStarted,
    "SubagentStep": events.SubagentStep,
    "SubagentFinished": events.SubagentFinished,
    "Compacted": events.Compacted,
    "Reflected": events.Reflected,
    "LessonsRecalled": events.LessonsRecalled,
    "LessonConfirmed": events.LessonConfirmed,
    "RulesShown": events.RulesShown,
    "RuleKept": events.RuleKept,
    "AttemptFinished": events.AttemptFinished,
    "Restored": events.Restored,
    "SkillUsed": events.SkillUsed,
    "SkillSaved": events.SkillSaved,
    "DriftFound": events.DriftFound,
    "FilesChanged": events.FilesChanged,
    "TurnFinished": events.TurnFinished,
    "TurnJudged": events.TurnJudged,
}
TYPE_NAMES = {kind: name for name, kind in TYPES.items()}


@dataclass(frozen=True)
class Origin:
    """What the log adds to each event: when it happened, in which run, and which run started that one."""

    time: str
    run_id: str
    parent_id: str | None

    @classmethod
    def now(cls, run_id: str, parent_id: str | None) -> "Origin":
        return cls(datetime.now(UTC).isoformat(timespec="milliseconds"), run_id, parent_id)


def encode(record: Record, mask: Callable[[str], str] = str) -> Json:
    """A user's own kind of event goes by its class's name."""
    return {"type": TYPE_NAMES.get(type(record), type(record).__name__), **plain(record, mask)}


def decode(data: Json) -> Record | None:
    """None for a kind that a later release or a user added. Raises ValueError if the fields are wrong."""
    kind = TYPES.get(str(data.get("type")))
    record: Record | None = _adapter(kind).validate_python(data) if kind else None
    if isinstance(record, events.ActionFinished) and "remarks" not in data["step"]["result"]:
        return events.ActionFinished(dataclasses.replace(record.step, result=with_remarks(record.step.result)))
    return record


def plain(value: Any, mask: Callable[[str], str] = str) -> Any:
    """A value as JSON takes it, with every string masked. Paths are our own, and have to stay usable."""
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, str):
        return mask(value)
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, tuple | list):
        return [plain(item, mask) for item in value]
    if isinstance(value, dict):
        return {str(key): plain(item, mask) for key, item in value.items()}
    if dataclasses.is_dataclass(value):
        is_ours = type(value).__module__.startswith("freeact_reflexion.")
        names = (field.name for field in dataclasses.fields(value))
        return {name: plain(getattr(value, name), str if is_ours and name in _FIXED_WORDS else mask) for name in names}
    from pydantic_core import to_json  # For a typed answer.

    return plain(json.loads(to_json(value, fallback=repr, inf_nan_mode="null")), mask)


@cache
def _adapter(kind: type) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
