"""Shows the model the skills that bear on its task, each as a worked call, and a capable one the names of the rest.

A model follows best what it sees itself to have done. So one that writes fenced code gets the best skill
as an earlier exchange.
"""

import asyncio
import contextlib
import re
from dataclasses import dataclass, replace
from pathlib import Path

from ..common.notes import MAX_NOTE, Note
from ..common.text import fenced, one_line
from ..core.context import RunContext
from ..core.prompt import Example
from ..errors import InputError
from ..events import Notice
from ..models import prices
from ..models.base import Message
from ..small_models.profile import profile_of
from .catalog import CATALOG_CHARACTERS, catalog
from .library import Library
from .origin import was_added
from .requirements import declared_by
from .skill import Skill, read_source, script_of

# About 700 tokens, however many skills there are.
OFFER_CHARACTERS = 2_400
MAX_NEEDS = 300


@dataclass(frozen=True)
class Offer:
    """`skill` is the one that the `example` calls."""

    example: Example | None = None
    notes: tuple[Note, ...] = ()
    skill: Skill | None = None


async def offer_skills(ctx: RunContext, library: Library, limit: int) -> Offer:
    """The skills that bear on the task, less those that the conversation has shown already."""
    found = await asyncio.to_thread(library.search, ctx.task, limit)
    for problem in library.new_problems():
        ctx.emit(Notice(problem))
    earlier = [note for message in ctx.conversation.history.messages for note in message.notes]
    shown = {note.subject for note in earlier}
    example, notes, room = None, [], OFFER_CHARACTERS
    for skill in (skill for skill in found if _title(skill) not in shown):
        if skill is found[0] and ctx.model.info.actions == "fenced" and _has_exchange(skill):
            example = Example(_exchange(skill), skill.name)
            if skill.status == "verified":
                example = replace(example, taught=skill.metadata.get("taught", ""), rules=skill.rules)
            room -= sum(len(message.text) for message in example.messages)
        elif len(text := describe(skill)) <= min(room, MAX_NOTE - 20):
            notes.append(Note("skill", text, subject=_title(skill)))
            room -= len(text)
    if profile_of(ctx.model).searches_skills:
        shown |= {note.subject for note in notes} | ({_title(found[0])} if example else set())
        skills = (await asyncio.to_thread(library.skills)).values()
        described = {skill.name for skill in skills if _title(skill) in shown}
        notes[:0] = catalog(skills, earlier, described, _catalog_budget(ctx))
    return Offer(example, tuple(notes), found[0] if example else None)


def _has_exchange(skill: Skill) -> bool:
    """The task of an added skill is a stranger's text, and must not stand as a message of the user's.

    Nor has an exchange room to say that a skill needs review.
    """
    return bool(skill.task and skill.example) and not (skill.review or was_added(Path(skill.path)))


def _catalog_budget(ctx: RunContext) -> int:
    """At about four characters to a token, an eighth of the context window at most."""
    window = prices.context_window(ctx.model.info)
    return min(CATALOG_CHARACTERS, window // 2) if window else CATALOG_CHARACTERS


def written_out(skill: Skill) -> Offer:
    """The exchange again, with the skill's code in place of its import, for a model that has to adapt it."""
    with contextlib.suppress(InputError):
        source = read_source(script_of(Path(skill.path)))
        code = skill.example.replace(f"from {skill.name} import {skill.name}\n", source)
        if code != skill.example and len(code) <= OFFER_CHARACTERS:
            task, _, *rest = _exchange(skill)
            return Offer(Example((task, Message("assistant", fenced(_without_docstring(code))), *rest)))
    return Offer()


def _without_docstring(code: str) -> str:
    return re.sub(r'\n +"""Written for: .*', "", code)


def describe(skill: Skill, room: int = MAX_NOTE - 20) -> str:
    """A tool comes with the details of its arguments if they fit in `room`, and else with a way to read them."""
    head = " ".join(filter(None, [_title(skill), skill.description, skill.review]))
    if skill.kind == "instructions":
        return f"{head}{needs(skill)}\nRead its instructions with print(skill_source({skill.name!r}))."
    if skill.kind == "tool":
        whole = f"{head}\nIt is already defined: {skill.signatures[0]}\n{skill.metadata['arguments']}".rstrip()
        pointer = f"Before you call it, read its argument types with print(skill_source({skill.name!r}))."
        short = f"{head}\nIt is already defined: {one_line(skill.signatures[0], 400)}\n{pointer}"
        return whole if len(whole) <= room else short
    names = ", ".join(signature.partition("(")[0] for signature in skill.signatures)
    plain = [f"from {skill.name} import {names}" if names else f"import {skill.name}", *skill.signatures]
    return f"{head}{needs(skill)}\n{fenced(skill.example or chr(10).join(plain))}"


def needs(skill: Skill) -> str:
    """A line that names the skill's packages, if it has any."""
    packages = one_line(" ".join(declared_by(skill).requirements), MAX_NEEDS)
    return f"\nIt needs the packages {packages}." if packages else ""


def _title(skill: Skill) -> str:
    return f"`{skill.name}`" + ("." if skill.kind == "tool" else f" ({skill.status}).")


def _exchange(skill: Skill) -> tuple[Message, ...]:
    shown = Note("skill", skill.name, subject=_title(skill))
    return (
        Message("user", skill.task),
        Message("assistant", f"I use the saved skill {_title(skill)}\n{fenced(skill.example)}", notes=(shown,)),
        Message("user", f"Output:\n{skill.output or '(not kept)'}"),
        Message("assistant", f"The result is {skill.output}." if skill.output else "That is done."),
    )
