"""`skills run`: call a skill with no agent, unless one is asked to repair it."""

import asyncio
import importlib
import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from ...app.sandbox_choice import environment
from ...common.masking import Masker
from ...common.signatures import kind
from ...errors import InputError
from ...events import Usage
from ...skills.drift.guarding import GuardedCall, call_guarded
from ...skills.drift.store import ProfileStore
from ...skills.library import Library
from ...skills.reach import needs_model
from ...skills.skill import Skill
from ..terminal.printing import print_json, say
from ..terminal.yes_or_no import agrees, can_ask, tell
from .skill_packages import provide_packages
from .skills import in_the_usual_folder, library_of, mark_skills_for_review, to_stderr

if TYPE_CHECKING:
    from ...executor import Executor
    from .skill_model import SkillModel

_WAYS_OUT = "To run it all the same, add --accept-drift. To have a model fix the skill, add --repair."
_HOW_TO_WIDEN = "To take such inputs as usual from now on, run this at a terminal, without --json, and answer yes."


async def run(arguments: Namespace) -> int:
    library = library_of(arguments)
    name, _, function = arguments.name.partition(".")
    skill, repaired = library.get(name), None
    _require_runnable(arguments, skill, function)
    model = _model_for(arguments, library, skill)
    async with environment(in_the_usual_folder(arguments), to_stderr(), wait_for_kernel=False) as env:
        await asyncio.to_thread(mark_skills_for_review, library)
        skill = library.get(name)
        await asyncio.to_thread(importlib.import_module, "pydantic.fields")  # It reads the profiles.
        await env.executor.started()
        has_packages = await provide_packages(arguments, env.executor, library, skill)
        call = await _call(arguments, env.executor, library, skill, function, model)
        # A mistyped path, a provider's fault or a missing package is not the skill's fault.
        lacks_file = _summary(call).startswith("FileNotFoundError")
        is_excused = lacks_file or _is_providers_fault(call) or not (call.worked or has_packages)
        wants_repair = arguments.repair and not (call.worked or is_excused)
        if wants_repair and (repaired := await _repair(arguments, env.executor, library, skill, call)):
            skill = repaired
            call = await _call(arguments, env.executor, library, skill, function, model)
        mask, workdir = env.executor.mask, env.executor.spec.workdir
    if not (call.drift or is_excused):  # Drifted inputs say nothing about the skill either way.
        library.count(skill, call.worked)
    if skill.review:
        tell(f"{skill.review} If it is still right, run `skills confirm {skill.name}`.")
    if arguments.json:
        _print_as_json(call, repaired, model.budget.spent if model else Usage(), mask)
    elif call.worked or repaired or not wants_repair:  # Otherwise it was shown before the model began.
        _print(skill.name, call, mask)
    if model and not arguments.json:
        from ..terminal.render import spending

        tell(f"The model's calls: {spending(model.budget.spent)}")
    if lacks_file and not arguments.json:
        tell(f"The working folder is {workdir}. To choose another, add --workdir.")
    if call.stopped and not (arguments.json or wants_repair):
        tell(_WAYS_OUT)
    if repaired or (skill.status == "unverified" and skill.metadata.get("repair") == skill.digest):
        tell(f"Version {skill.version} is unverified. If this result is right, run `skills confirm {skill.name}`.")
    if call.worked and call.drift:
        _offer_to_widen(library, call, may_ask=not arguments.json and can_ask())
    return int(not call.worked)


def _require_runnable(arguments: Namespace, skill: Skill, function: str) -> None:
    if skill.kind != "module":
        raise InputError(f"{skill.name} is instructions for a model, and has no code to run.")
    if arguments.repair and arguments.accept_drift:
        raise InputError("--accept-drift runs the skill as it is, and --repair changes it. Choose one.")
    if arguments.repair and function not in ("", skill.name):
        raise InputError(f"--repair rewrites only a skill's main function. Fix {function} by hand.")


def _model_for(arguments: Namespace, library: Library, skill: Skill) -> "SkillModel | None":
    if not needs_model(library, skill):
        return None
    from .skill_model import SkillModel

    return SkillModel(arguments, library, skill, to_stderr())


async def _call(
    arguments: Namespace,
    executor: "Executor",
    library: Library,
    skill: Skill,
    function: str,
    model: "SkillModel | None",
) -> GuardedCall:
    words, timeout = arguments.words, arguments.step_timeout
    async with executor.screening_tool_calls(None, None, caller=await model.answers(executor.mask) if model else None):
        call = await call_guarded(executor, library, skill, function, words, timeout, arguments.accept_drift)
    if "usage" in call.reply:
        raise InputError(call.reply["usage"][:1].upper() + call.reply["usage"][1:])
    return call


async def _repair(
    arguments: Namespace, executor: "Executor", library: Library, skill: Skill, call: GuardedCall
) -> Skill | None:
    """The skill's new version, if the model has made one."""
    from ...app.repair import repair

    _print(skill.name, call, executor.mask)
    if await repair(arguments, executor, library, skill, call.drift or [call.result.text], to_stderr()):
        await executor.reset()
        return library.get(skill.name)
    tell(f"{skill.name} was not repaired, and stays as it is.")
    return None


def _summary(call: GuardedCall) -> str:
    return call.result.failure.summary if call.result.failure else ""


def _is_providers_fault(call: GuardedCall) -> bool:
    return kind(_summary(call)).endswith("ModelCallError")


def _print_as_json(call: GuardedCall, repaired: Skill | None, usage: Usage, mask: Masker) -> None:
    from ...sessions.records import plain

    print_json(
        {
            "status": "drift" if call.stopped else call.result.status,
            "value": plain(call.reply["value"], mask) if call.worked else None,
            "output": call.result.text,
            "drift": call.drift,
            "unchecked": call.unchecked,
            "repaired": repaired.version if repaired else None,
            "usage": plain(usage),
        }
    )


def _print(name: str, call: GuardedCall, mask: Masker) -> None:
    result, lines = call.result, [*(f"  {sentence}" for sentence in call.drift), *call.unchecked]
    if call.drift:
        consequence = "it was stopped" if call.stopped else "its result may be wrong"
        lines.insert(0, f"The inputs of {name} have changed, so {consequence}:")
    for line in filter(None, [*lines, result.text if call.stopped else ""]):
        tell(line)
    if call.worked:
        say("\n".join(filter(None, [result.text, mask(call.reply["text"])])))
    elif not call.stopped:
        findings = result.failure.findings if result.failure and not _is_providers_fault(call) else ()
        print(result.text, *findings, sep="\n", file=sys.stderr)


def _offer_to_widen(library: Library, call: GuardedCall, may_ask: bool) -> None:
    if not may_ask:
        tell(_HOW_TO_WIDEN)
    elif agrees("Take such inputs as usual from now on?"):
        for report in (report for report in call.reports if report.drift):
            ProfileStore(library).widen(library.get(report.skill), report.inputs)
            tell(f"The profile of {report.skill} is widened.")
