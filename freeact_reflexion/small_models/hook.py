"""The hook that guides a small model, and withdraws its replies that are plainly made up or have failed before.

Told of its mistake, such a model repeats it. So the reply stays out of the conversation.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from ..core.context import RunContext
from ..core.hooks import Hooks, Withdrawal
from ..core.prompt import Prompt, main_instructions
from ..events import ActionFinished, ExecutionResult, Notice, Step
from ..models.base import Request
from ..models.model_client import Reply
from ..prompts import prompt as template
from .openings import opening_for
from .profile import profile_of
from .repeats import would_fail_again
from .reply_guard import advice_on_numbers, calls_rightly, imported_skill

_INSTALLED = "pandas, matplotlib and openpyxl are installed; "
_NO_ROWS = re.compile(r"\A(Empty DataFrame$|Series\(\[\], |\[\]$)", re.MULTILINE)


class OfferedSkills(Protocol):
    async def signatures_of(self, name: str) -> Sequence[str] | None:
        """None if there is no such skill."""

    def write_out_example(self) -> None:
        """In the next prompt, show the offered skill's code to adapt, in place of a call to copy."""


class SmallModelHook(Hooks):
    """It does nothing for a capable model."""

    def __init__(self, skills: OfferedSkills) -> None:
        self._skills = skills
        self._prompt = Prompt("", ())
        self._objections: set[tuple[int, str]] = set()
        self._resample = False

    async def before_attempt(self, ctx: RunContext, prompt: Prompt) -> Prompt | None:
        self._prompt, self._resample = prompt, False
        if not profile_of(ctx.model).needs_guidance:
            return None
        first = main_instructions(ctx.model, template("answer_at_once"), _INSTALLED)
        opening = opening_for(prompt) if ctx.model.info.actions == "fenced" else prompt.opening
        return replace(prompt, system=(first, *prompt.system[1:]), opening=opening)

    async def before_model_call(self, ctx: RunContext, request: Request) -> Request | None:
        return replace(request, resample=True) if self._resample and request.purpose == "action" else None

    async def after_reply(self, ctx: RunContext, reply: Reply, steps: Sequence[Step]) -> Withdrawal | None:
        if not profile_of(ctx.model).needs_guidance:
            return None
        turns_steps = [event.step for event in ctx.events if isinstance(event, ActionFinished)]
        self._resample = would_fail_again(reply.code, turns_steps)
        if self._resample:
            ctx.emit(Notice("That code has failed already, so the model is asked for another reply."))
            return Withdrawal()
        if reply.cut and self._is_first("cut"):
            self._resample = True
            ctx.emit(Notice("That reply ran on without end, so the model is asked for another."))
            return Withdrawal()
        example = self._prompt.example
        if not steps and example and example.calls and (name := imported_skill(reply.code)):
            return await self._check_skill_call(ctx, reply.code, name)
        if not steps and example and example.rules:  # Those were left out, for the skill to follow.
            self._skills.write_out_example()
            return Withdrawal(restart=True)
        return self._check_answer(ctx, reply, steps)

    async def after_action(self, ctx: RunContext, result: ExecutionResult) -> ExecutionResult:
        return replace(result, text=profile_of(ctx.model).shown_output(result.text))

    async def _check_skill_call(self, ctx: RunContext, code: str, name: str) -> Withdrawal | None:
        signatures = await self._skills.signatures_of(name)
        if signatures is not None and calls_rightly(code, name, signatures):
            return None
        fault = f"There is no skill {name}" if signatures is None else f"That is not how {name} is called"
        ctx.emit(Notice(f"{fault}, so the model is asked to write the code."))
        self._skills.write_out_example()
        return Withdrawal(restart=True)

    def _check_answer(self, ctx: RunContext, reply: Reply, steps: Sequence[Step]) -> Withdrawal | None:
        """Doubt an answer from a file's first rows or from no rows, and one whose numbers no output bears out."""
        prompt = self._prompt
        is_prose = not (reply.message.actions or reply.cut or reply.broken or prompt.answer_format)
        may_not_act = not steps and ctx.model.info.actions != "fenced"  # A `ProseModel` is meant to run no code.
        if not is_prose or may_not_act:
            return None
        if prompt.findings and not steps and self._is_first("file"):
            ctx.emit(Notice("The model has not read the file, so it is asked again."))
            return Withdrawal(
                "You have seen only the start of the file. Write code that reads it and prints the result."
            )
        if steps and _NO_ROWS.search(steps[-1].result.text) and self._is_first("no rows"):
            ctx.emit(Notice("That code selected no row, so the model is asked again."))
            return Withdrawal("That selected no row, so its column or its condition may be wrong. Write other code.")
        # Before any action, an answer may rest on what earlier turns found.
        given = ctx.task if steps else "\n".join(message.text for message in ctx.conversation.history.messages)
        advice = advice_on_numbers(reply.message.text, given, steps)
        if not (advice and self._is_first("numbers")):
            return None
        ctx.emit(Notice("No output bears out that answer, so the model is asked again."))
        return Withdrawal(advice)

    def _is_first(self, objection: str) -> bool:
        """Each is made once in an attempt, since the model may have good reason to insist."""
        key = (self._prompt.attempt, objection)
        is_new = key not in self._objections
        self._objections.add(key)
        return is_new
