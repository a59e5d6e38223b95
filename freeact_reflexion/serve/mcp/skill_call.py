"""`run_skill`: a call under the drift guard, made inside a turn so that an undo takes it back."""

import asyncio
import contextlib
import json
from dataclasses import replace
from typing import Any

from ...common.cancelling import uninterrupted
from ...common.text import paragraphs, shorten
from ...core.context import RunContext
from ...core.describing import findings_text
from ...core.hooks import Hooks
from ...core.prompt import Prompt
from ...errors import InputError
from ...events import ActionFinished, ActionStarted, DriftFound, Notice, SkillUsed, Step
from ...models.images import load_images
from ...sandbox import jobs
from ...sessions.records import plain
from ...skills.drift.guarding import GuardedCall, call_guarded
from ...skills.library import Library
from ...skills.reach import needs_model
from ...skills.requirements import declared_by, with_skills_used
from .results import ToolResult
from .skill_arguments import as_words, function_of

# About 12,000 tokens. Hosts cut or refuse results that are much longer.
MAX_RESULT_CHARACTERS = 50_000

_STOPPED = "The inputs of {name} have changed, so it was stopped and gave no value:"
_WAYS_OUT = (
    "Tell the user. Look into each change with run_python. If they want it run all the same, import the skill "
    "there and call it. That runs it, and reports the drift beside the result."
)


class SkillCall(Hooks):
    """Making one blocks, and raises if the call cannot be made. After the turn, `result` is set."""

    def __init__(self, library: Library, name: str, arguments: dict[str, Any]) -> None:
        name, _, self._function = name.strip().partition(".")
        self._skill = skill = library.get(name)
        if skill.kind != "module":
            how = f"print(skill_source({skill.name!r}))"
            raise InputError(f"{skill.name} has no code of its own to run. Read it through run_python: {how}")
        if needs_model(library, skill):
            raise InputError(
                f"{skill.name} calls a model, and this server has none. The user can run it with `skills run`."
            )
        function = function_of(skill, self._function)
        self._library = library
        self._words = as_words(skill, function, arguments)
        written = ", ".join(f"{key.replace('-', '_')}={value!r}" for key, value in arguments.items())
        self._code = f"from {skill.name} import {function}\nprint({function}({written}))"
        self.result: ToolResult | None = None

    async def before_attempt(self, ctx: RunContext, prompt: Prompt) -> None:
        skill, timeout = self._skill, ctx.limits.step_timeout
        async with ctx.checkpointer.acting():
            for warning in ctx.checkpointer.new_warnings():
                ctx.emit(Notice(warning))
            call = await call_guarded(ctx.sandbox, self._library, skill, self._function, self._words, timeout)
        if usage := call.reply.get("usage"):
            self.result = ToolResult(ctx.mask(usage[:1].upper() + usage[1:]), is_error=True)
        elif call.stopped:
            ctx.emit(DriftFound(skill.name, tuple(call.drift)))
            await uninterrupted(_restore_files(ctx))
            lines = [_STOPPED.format(name=skill.name), *(f"- {sentence}" for sentence in call.drift)]
            text = paragraphs("\n".join(lines), call.result.text, _WAYS_OUT)
            self.result = ToolResult(text, is_error=True, data=_as_data(call, text), notices=tuple(call.unchecked))
        else:
            self.result = await self._finish(ctx, call)

    async def _finish(self, ctx: RunContext, call: GuardedCall) -> ToolResult:
        skill, result = self._skill, call.result
        shown = shorten(ctx.mask(call.reply.get("text", "")), MAX_RESULT_CHARACTERS)
        text = "\n".join(filter(None, [shorten(result.text, MAX_RESULT_CHARACTERS), shown]))
        # The log has the call as code, so that an export and a later skill include it.
        ctx.emit(ActionStarted(ctx.mask(self._code)))
        ctx.emit(ActionFinished(Step(1, ctx.mask(self._code), replace(result, text=text, remarks=()))))
        ctx.emit(SkillUsed(skill.name))

        notices = [*call.unchecked, *filter(None, [skill.review])]
        missing = [] if call.worked else await self._missing_packages(ctx)
        if missing:
            notices.append(f"{skill.name} needs {', '.join(missing)}, which `%pip install` in run_python can add.")
        # A mistyped path or a missing package is not the skill's fault.
        if not (missing or (result.failure and result.failure.summary.startswith("FileNotFoundError"))):
            await asyncio.to_thread(self._library.count, skill, call.worked)

        findings = findings_text(result.failure.findings if result.failure else ())
        data = _as_data(call, paragraphs(shorten(result.text, MAX_RESULT_CHARACTERS), findings))
        value = plain(call.reply["value"], ctx.mask) if call.worked else None
        if len(json.dumps(value, ensure_ascii=False)) <= MAX_RESULT_CHARACTERS:
            data["value"] = value
        else:
            data["output"] = text
            notices.append(f"The value is over {MAX_RESULT_CHARACTERS:,} characters. To use it, call it in run_python.")
        images = await asyncio.to_thread(load_images, result.images) if result.images else ()
        text = paragraphs(text, findings) or "(No output, and no value.)"
        return ToolResult(text, not call.worked, images, tuple(notices), data)

    async def _missing_packages(self, ctx: RunContext) -> list[str]:
        skills = with_skills_used(self._skill, await asyncio.to_thread(self._library.skills))
        wanted = list(dict.fromkeys(text for skill in skills for text in declared_by(skill).requirements))
        return await jobs.missing_packages(ctx.sandbox, wanted) if wanted else []


async def _restore_files(ctx: RunContext) -> None:
    """The guard takes back only what Python itself wrote. The checkpoint also covers programs that a skill started."""
    if not ctx.checkpointer.files.changes(ctx.start.files):
        return
    with contextlib.suppress(InputError):  # Another session works here too. The result then lists the files.
        await asyncio.to_thread(ctx.checkpointer.require_alone)
        ctx.emit(restored := await ctx.checkpointer.restore(ctx.start, "reset"))
        for text in restored.problems or ["The files of the working folder are as they were before the call."]:
            ctx.emit(Notice(text))


def _as_data(call: GuardedCall, output: str) -> dict[str, Any]:
    """With the names that `skills run --json` uses."""
    status = "drift" if call.stopped else call.result.status
    return {"status": status, "value": None, "output": output, "drift": call.drift, "unchecked": call.unchecked}
