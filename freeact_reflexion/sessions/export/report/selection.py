"""Which turns and steps of a session belong in a report."""

import re
from collections import Counter
from dataclasses import dataclass

from ....events import Response, Step
from ...log import SessionLog
from ...state import PastTurn, SessionState

# What these print is the user's rules, other sessions or our own code, none of which is for a colleague.
_LOOKS_AT_MEMORY = re.compile(r"\b(remember|search_sessions|search_skills|skill_source)\(")
_WARNING = re.compile(r"^\S.*:\d+: \w*Warning: .*\n?(?:  \S.*\n?)?", re.MULTILINE)


@dataclass(frozen=True)
class Section:
    """A question and its answer. The turn's changes to files lie between two positions of the journal."""

    question: str
    response: Response
    steps: list[Step]
    start: int
    end: int | None


def select_sections(log: SessionLog) -> tuple[list[Section], Counter[str]]:
    """Also count the turns that are left out, by the reason."""
    state = SessionState()
    played = [turn for turn, _ in state.replay(log.read())]
    standing = set(map(id, state.turns))
    sections, left_out = [], Counter[str]()
    for turn, following in zip(played, [*played[1:], None], strict=False):
        if reason := _why_left_out(turn) if id(turn) in standing else "undone":
            left_out[reason] += 1
        elif turn.response:
            steps = list(filter(_worked, turn.steps))
            end = following.start.files if following else None
            sections.append(Section(turn.task, turn.response, steps, turn.start.files, end))
    return sections, left_out


def printed_by(step: Step) -> str:
    """Its output, without our remarks and Python's warnings."""
    if _LOOKS_AT_MEMORY.search(step.code):
        return ""
    return _WARNING.sub("", step.result.output).strip("\n")


def _why_left_out(turn: PastTurn) -> str:
    response = turn.response
    if response is None or response.status in ("limit", "error"):
        return "unfinished"
    if response.status == "failed":
        return "rejected" if response.verdict and response.verdict.by == "user" else "failed"
    return ""


def _worked(step: Step) -> bool:
    result = step.result
    if result.status != "ok":
        return False
    only_remembers = all(_LOOKS_AT_MEMORY.search(line) for line in step.code.splitlines() if line.strip())
    return bool(result.images or result.files) or not (result.failed_commands or only_remembers)
