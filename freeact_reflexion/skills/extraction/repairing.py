"""A repair of a skill: new code under its name, which gives every stored result and also handles a new input."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...common.names import Function, imported_modules, literals_in
from ...common.syntax import parse_module
from ...common.text import some_of
from ...core.context import RunContext
from ...events import Step
from ...sandbox import jobs
from ...storage.workspace import new_id
from .. import skill_files
from ..library import Library, is_bundled
from ..replays import Replay, Trial, replays_text, with_case
from ..skill import FORMAT, Skill, digest_of, read_source, script_of
from .candidate import Candidate
from .comparing import Comparison
from .job import Job, session_statements, working_steps
from .lifting import lift, only_calls
from .matching import tree_of
from .reproducing import reproduce
from .statements import needed_for, of_code
from .trajectory import Trajectory, TurnWork
from .versioning import NotSavedError, check_repair
from .wrapping import stale_values
from .writing import Writer


@dataclass(frozen=True)
class _Repair:
    writer: Writer
    source: str
    case: Replay
    comparison: Comparison


def why_not_repairable(skill: Skill) -> str | None:
    """Ask this before a model is paid for."""
    folder = Path(skill.path)
    if skill.kind != "module" or is_bundled(folder):
        return f"{skill.name} is bundled or has no code, so it cannot be repaired."
    if not (folder / "SKILL.md").exists() or script_of(folder).name == "__init__.py":
        return f"{skill.name} is not one script with a SKILL.md, so it has to be repaired by hand."
    statements = of_code(read_source(script_of(folder)))
    used = {skill.name}.union(*(statement.reads for statement in statements))
    functions = [s.node.name for s in statements if isinstance(s.node, Function) and not s.node.name.startswith("_")]
    if skill.name not in functions or not used.issuperset(functions):  # A repair would drop the others.
        return f"{skill.name} is not one function of that name with its helpers, so it has to be repaired by hand."
    return None


async def save_repair(ctx: RunContext, library: Library, skill: Skill, steps: Sequence[Step]) -> str | None:
    """Make the function that `steps` defined under the skill's name its next version, or return why it is no repair.

    That version is unverified, and has the new call as a further case.
    """
    try:
        async with _tested(ctx, library, skill, steps) as repair:
            writer, source = repair.writer, repair.source
            packages = await jobs.packages_of(writer.trial.sandbox, imported_modules(parse_module(source)))
            facts = {
                "freeact-format": str(FORMAT),
                "status": "unverified",
                "digest": digest_of(source),
                "packages": " ".join(dict.fromkeys([*skill.metadata.get("packages", "").split(), *packages])),
                **dict.fromkeys(skill.metadata.keys() & {"job"}, "repaired"),
                "repair": digest_of(source),
                **writer.replacing(skill),
            }
            files = {
                f"scripts/{skill.name}.py": source,
                "tests/replays.json": replays_text(with_case(repair.comparison.cases, repair.case)),
                "SKILL.md": await asyncio.to_thread(lambda: skill_files.page_with(skill, **facts)),
            }
            await writer.replace(skill, files, "unverified", repair.comparison)
    except NotSavedError as error:
        return str(error)
    return None


@contextlib.asynccontextmanager
async def _tested(ctx: RunContext, library: Library, skill: Skill, steps: Sequence[Step]) -> AsyncIterator[_Repair]:
    if why_not := why_not_repairable(skill):
        raise NotSavedError(why_not)
    # An id of its own, so that the repair outlasts the undo that clears the model's files away.
    turn = TurnWork(new_id(), ctx.task, tuple(steps), ctx.start.files)
    work = Trajectory(ctx.session, (turn,), ctx.checkpointer.files)
    job, candidate = _lifted(work, skill)
    if objection := candidate.objection(ctx.mask):
        raise NotSavedError(f"{skill.name} cannot be kept: {objection}.")
    async with ctx.sandbox.trial() as sandbox:
        writer = Writer(ctx, library, Trial(sandbox, library.workspace, ctx.sandbox.spec.workdir), job)
        outcome = await reproduce(ctx, writer.trial, job, candidate)
        if outcome.case is None:
            raise NotSavedError(f"Run in a fresh kernel, your call of {skill.name} {outcome.problem}.")
        comparison, objection = await check_repair(writer, skill, candidate)
        if objection:
            raise NotSavedError(f"{skill.name} has to give the same results as before on earlier inputs. {objection}")
        yield _Repair(writer, candidate.source, outcome.case, comparison)


def _lifted(work: Trajectory, skill: Skill) -> tuple[Job, Candidate]:
    """The function, with the last call of it on the user's file."""
    name, session = skill.name, session_statements(work, [])
    definitions = [s for s in session if isinstance(s.node, Function) and s.node.name == name]
    if not definitions:
        raise NotSavedError(f"Define the corrected function under the name {name}, with its helpers, and call it.")
    later = session[session.index(definitions[-1]) :]
    calls = [s for s in later if s.is_work and name in s.reads and s.step in working_steps(work)]
    if not calls:
        raise NotSavedError(f"Call {name} on the new input after its last definition, and print the result.")
    named = [
        s for s in calls if any(str(c.value) in work.turn.task for c in literals_in(s.node) if isinstance(c.value, str))
    ]
    step = (named or calls)[-1].step
    until = [statement for statement in session if statement.step <= step]
    result = [statement for statement in until if statement.step == step and statement.is_work]
    job = Job(work, session, needed_for(result, until), (step,))
    candidate = lift(until, result, job.expected, name)
    if candidate is None:
        raise NotSavedError(f"{name} reads a variable that only this kernel has. Pass it, or work it out inside.")
    module, call = of_code(candidate.source), of_code(candidate.call)
    if name in imported_modules(*(statement.node for statement in module)):
        raise NotSavedError(f"{name} imports the skill that it replaces. Define the helpers that it needs beside it.")
    if not only_calls(call, [name]) and not any(".read_" in statement.text for statement in call):
        raise NotSavedError(f"Call {name} on the input as it is, and only print the result. Put all other work inside.")
    had = " ".join(str(literal.value) for literal in literals_in(tree_of(skill)))
    if stale := [value for value in stale_values(job, module, call) if value not in had]:
        raise NotSavedError(
            f"{name} has {some_of(stale)} written into it. It has to tell inputs apart by their content."
        )
    if candidate.fingerprint == skill.fingerprint:
        raise NotSavedError(f"That is the code that {name} has already. Change it so that it handles the new input.")
    return job, replace(candidate, whole=False)
