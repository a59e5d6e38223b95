"""Puts the agent's questions to the editor's user, as permission requests."""

import asyncio
from collections.abc import Callable
from typing import Any

from acp import RequestError
from acp.schema import CurrentModeUpdate, PermissionOption, SessionMode, SessionModeState, ToolCallUpdate
from pydantic import ValidationError

from ...common.decisions import Proposal
from ...common.text import one_line
from ...errors import InputError
from ...events import Lesson
from . import contents
from .actions import fields_for
from .outbox import escaped
from .tool_calls import Kind
from .view import View

MODES = [
    SessionMode(id="ask", name="Ask first", description="Ask before each action and each call of a host tool"),
    SessionMode(id="actions", name="Run actions", description="Run actions, and ask before calls of host tools"),
    SessionMode(id="all", name="Run everything", description="Run actions and host tools without asking"),
]

_YES_OR_NO = {"allow_once": "Yes", "reject_once": "No"}


class Permissions:
    """`interrupt` ends the turn. Without `approves`, actions and calls run unasked, and there are no modes."""

    def __init__(self, view: View, approves: bool, interrupt: Callable[[], None]) -> None:
        self.approves = approves
        self._view = view
        self._interrupt = interrupt
        self._mode = "ask"
        self._allowed_tools: set[str] = set()

    @property
    def modes(self) -> SessionModeState | None:
        return SessionModeState(current_mode_id=self._mode, available_modes=MODES) if self.approves else None

    def set_mode(self, mode: str) -> None:
        """Choosing a mode also takes back what was allowed for the session."""
        if not self.approves:
            raise InputError("There are no modes, since approval is switched off. Start without --no-approve.")
        if mode not in (known := [mode.id for mode in MODES]):
            raise InputError(f"There is no mode {one_line(repr(mode), 60)}. There are {', '.join(known)}.")
        self._mode, self._allowed_tools = mode, set()

    async def approve(self, proposal: Proposal) -> bool:
        await _let_events_be_shown()
        code = files.mask(proposal.code) if (files := self._view.files()) else proposal.code
        return await (self._approve_action(code) if proposal.kind == "action" else self._approve_call(code))

    async def agrees(self, question: str) -> bool:
        await _let_events_be_shown()
        fields = {
            "title": one_line(question, 400),
            "content": [contents.markdown(escaped(question).replace("\n", "  \n"))],
        }
        id, answer = await self._ask("other", fields, _YES_OR_NO)
        if answer:
            self._view.calls.end(id, has_worked=True)
        return bool(answer)

    async def confirm_rule(self, rule: Lesson, replaces: Lesson | None) -> bool:
        reach = "all your folders" if rule.scope == "user" else "this project"
        instead = f"\nIt would replace {replaces.id}: {replaces.text}" if replaces else ""
        return await self.agrees(f"Keep this rule for {reach}? The model proposes it: {rule.text}{instead}")

    async def may_go_on(self, seconds: float) -> bool:
        return await self.agrees(f"The action is still running after {seconds:g} s. Let it go on?")

    async def confirm_cost(self, estimate: str) -> bool:
        return await self.agrees(f"{estimate} Go on?")

    async def _approve_action(self, code: str) -> bool:
        if self._mode != "ask":
            return True
        fields, is_subagents = fields_for(code), self._view.is_acting
        if is_subagents:
            fields["title"] = f"A subagent asks to run: {fields['title']}"
        id, answer = await self._ask("execute", fields, _choices("Allow actions for this session"))
        if answer == "allow_always" and self._mode == "ask":
            self._mode = "actions"
            self._view.outbox.put(CurrentModeUpdate(session_update="current_mode_update", current_mode_id=self._mode))
        if answer and is_subagents:  # Its step is shown once it has run.
            self._view.calls.end(id, has_worked=True)
        elif answer:
            self._view.approved_action = id
        return bool(answer)

    async def _approve_call(self, call: str) -> bool:
        name = call.partition("(")[0]
        if self._mode == "all" or name in self._allowed_tools:
            return True
        fields = fields_for(call) | {"title": f"On the host: {one_line(call, 80)}"}
        id, answer = await self._ask("other", fields, _choices(f"Allow {name} for this session"))
        if answer == "allow_always":
            self._allowed_tools.add(name)
        if answer:
            self._view.calls.update(id, status="in_progress")
            self._view.approved_calls[name].append(id)
        return bool(answer)

    async def _ask(self, kind: Kind, fields: dict[str, Any], choices: dict[str, str]) -> tuple[str, str]:
        """Return the tool call's id, and the kind of yes. Anything but a yes ends the call, and gives ""."""
        outbox, calls = self._view.outbox, self._view.calls
        id, answer = calls.start(kind=kind, status="pending", **fields), ""
        options = [PermissionOption.model_validate({"optionId": k, "kind": k, "name": v}) for k, v in choices.items()]
        try:
            await outbox.flush()
            call = ToolCallUpdate(tool_call_id=id, kind=kind, status="pending", **fields)
            response = await outbox.client.request_permission(
                session_id=outbox.session, tool_call=call, options=options
            )
            if response.outcome.outcome == "cancelled":  # The user has stopped the turn.
                self._interrupt()
                await asyncio.Event().wait()
            elif response.outcome.option_id in choices.keys() - {"reject_once"}:
                answer = response.outcome.option_id
        except (RequestError, ValidationError, ConnectionError) as error:
            outbox.note(f"The editor could not ask you, so the answer is no: {one_line(str(error))}")
        finally:
            if not answer:
                calls.end(id, has_worked=False)
        return id, answer


def _choices(for_the_session: str) -> dict[str, str]:
    return {"allow_once": "Allow", "allow_always": for_the_session, "reject_once": "Reject"}


async def _let_events_be_shown() -> None:
    """A question comes straight from the turn, while its events pass through another task."""
    await asyncio.sleep(0.01)
