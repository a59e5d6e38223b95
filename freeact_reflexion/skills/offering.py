"""Shows the model the skills that bear on its task, each as a worked call.

A small model ignores a signature, and copies what it sees itself to have done. So models that write
fenced code get the best skill as an earlier exchange.
"""

import asyncio
import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..common.notes import MAX_NOTE, note
from ..common.text import fenced, paragraphs
from ..errors import InputError
from ..events import Emit, Notice
from ..models.base import Message, ModelInfo
from .library import Library
from .skill import Skill, read_source, script_of

OFFERED = 3
# About 700 tokens, however many skills there are.
OFFER_CHARACTERS = 2_400


@dataclass(frozen=True)
class Offer:
    """`skill` is the one that `examples` call."""

    examples: tuple[Message, ...] = ()
    notes: str = ""
    skill: Skill | None = None


async def offer(library: Library, task: str, said: Sequence[Message], info: ModelInfo, emit: Emit) -> Offer:
    found = await asyncio.to_thread(library.search, task, 1 if info.small else OFFERED)
    for problem in library.new_problems():
        emit(Notice(problem))
    examples: tuple[Message, ...] = ()
    notes, room = [], OFFER_CHARACTERS
    for skill in found:
        if any(_title(skill) in message.text for message in said):
            continue
        if skill is found[0] and info.actions == "fenced" and skill.task and skill.example:
            examples = _exchange(skill)
            room -= sum(len(message.text) for message in examples)
        elif len(text := describe(skill)) <= min(room, MAX_NOTE - 20):
            notes.append(note("skill", text))
            room -= len(text)
    return Offer(examples, paragraphs(*notes), found[0] if examples else None)


def written_out(skill: Skill) -> Offer:
    """The exchange again, with the skill's code in place of its import, for a model that has to adapt it."""
    with contextlib.suppress(InputError):
        code = skill.example.replace(
            f"from {skill.name} import {skill.name}\n", read_source(script_of(Path(skill.path)))
        )
        if code != skill.example and len(code) <= OFFER_CHARACTERS:
            task, _, *rest = _exchange(skill)
            return Offer((task, Message("assistant", fenced(_without_docstring(code))), *rest))
    return Offer()


def _without_docstring(code: str) -> str:
    return re.sub(r'\n +"""Written for: .*', "", code)


def describe(skill: Skill) -> str:
    head = f"{_title(skill)} {skill.description}"
    if skill.kind == "instructions":
        return f"{head}\nRead its instructions with print(skill_source({skill.name!r}))."
    if skill.kind == "tool":
        return f"{head}\nIt is already defined: {skill.signatures[0]}"
    names = ", ".join(signature.partition("(")[0] for signature in skill.signatures)
    plain = [f"from {skill.name} import {names}" if names else f"import {skill.name}", *skill.signatures]
    needs = f"\nIt needs the packages {skill.metadata['packages']}." if skill.metadata.get("packages") else ""
    return f"{head}{needs}\n{fenced(skill.example or chr(10).join(plain))}"


def _title(skill: Skill) -> str:
    return f"`{skill.name}`" + ("." if skill.kind == "tool" else f" ({skill.status}).")


def _exchange(skill: Skill) -> tuple[Message, ...]:
    return (
        Message("user", skill.task),
        Message("assistant", f"I use the saved skill {_title(skill)}\n{fenced(skill.example)}"),
        Message("user", f"Output:\n{skill.output or '(not kept)'}"),
        Message("assistant", f"The result is {skill.output}." if skill.output else "That is done."),
    )
