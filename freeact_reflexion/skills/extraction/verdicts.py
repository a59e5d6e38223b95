"""What the user's verdict on a turn does to the skills that it saved."""

import asyncio
import contextlib
from collections.abc import Collection
from pathlib import Path

from ...errors import InputError
from ...events import Notice
from .. import skill_files
from ..drift.recording import record_profile
from ..replays import Trial
from ..skill import Skill
from ..undoing import version_before
from .fragments import is_ours
from .saving import Saver
from .uses import take_back_use


async def accept(saver: Saver, saved: Collection[str]) -> None:
    """Save the whole job. Where that leaves a skill of the turn's as it was, the verdict confirms it."""
    result = await saver.save()
    for skill in (await asyncio.to_thread(saver.library.skills)).values():
        if skill.name in saved and result in ("", skill.name) and _is_from_turn(skill, saver):
            await asyncio.to_thread(saver.library.record.judge, skill, True)
            await asyncio.to_thread(skill_files.mark_verified, skill)
            saver.ctx.emit(Notice(f"The skill {skill.name} is now verified."))


async def reject(saver: Saver, saved: Collection[str]) -> None:
    """Take back the versions and the cases that the turn added, and flag the skills that it began."""
    ctx, library, turn = saver.ctx, saver.library, saver.work.id
    changed = []
    for skill in (await asyncio.to_thread(library.skills)).values():
        if not is_ours(skill, library):
            continue
        if skill.metadata.get("turn") == turn or (skill.name in saved and _is_from_turn(skill, saver)):
            changed += [skill.name] if await asyncio.to_thread(_take_back, skill, saver) else []
            ctx.emit(Notice(await asyncio.to_thread(_taken_back, skill, saver)))
        else:
            with contextlib.suppress(InputError):  # Cases that cannot be read have none of this turn's.
                changed += [skill.name] if await asyncio.to_thread(take_back_use, skill, turn) else []
    if changed:
        async with ctx.sandbox.trial() as sandbox:
            for name in changed:
                await record_profile(Trial(sandbox, library.workspace, ctx.sandbox.spec.workdir), library, name)


def _is_from_turn(skill: Skill, saver: Saver) -> bool:
    """A skill from before turns were marked is taken to be, unless it has had other versions."""
    unmarked = saver.work.id if skill.version == 1 else ""
    return skill.metadata.get("turn", unmarked) == saver.work.id


def _take_back(skill: Skill, saver: Saver) -> bool:
    """Return whether an earlier version came back."""
    folder, library = Path(skill.path), saver.library
    if earlier := version_before(folder, saver.work.id):
        skill_files.revert(folder, earlier)
    if not earlier or skill.metadata.get("replaces") == "flagged":
        library.record.judge(library.get(skill.name), False)
    return bool(earlier)


def _taken_back(skill: Skill, saver: Saver) -> str:
    now = saver.library.get(skill.name)
    if now.version == skill.version:
        return f"The skill {skill.name} is now flagged, and not offered."
    return f"The skill {skill.name} is back as it was before this turn ({now.status}), as version {now.version}."
