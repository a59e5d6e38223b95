"""A client's session. Each call that runs code is a turn, so undo, skills and exports work as they do elsewhere."""

import asyncio
import contextlib
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...agent import CodeActAgent
from ...common.text import as_on_screen, counted, one_line, some_of, visible
from ...core.hooks import Hooks
from ...errors import InputError
from ...events import Event, Notice, OutputChunk, Progress, Response, Restored, SkillSaved
from ...sessions.state import PastTurn, SessionState, turn_id
from ...skills.credit import SkillCreditHook
from ...skills.library import Library, skill_folders
from ...storage.workspace import Workspace, new_id
from . import skill_listing, skill_saving
from .drift_notes import DriftNotes
from .lazy_environment import LazyEnvironment
from .results import ToolResult
from .skill_call import SkillCall
from .stand_in import StandIn

# A task counts as the user's own words, also when the session is resumed. So it never holds the client's.
TASK = "Run an MCP client's code."
LISTED_FILES = 20


class ClientSession:
    """The public coroutines are the tools, called one at a time. `activity` says what the current one does."""

    def __init__(self, settings: Namespace) -> None:
        self.activity = ""
        self._settings = settings
        self._id = new_id()
        self._environment = LazyEnvironment(settings, self._on_event)
        self._notices: list[str] = []

    async def run_python(self, code: str) -> ToolResult:
        await self._start()
        model, library, state = StandIn(code), self._library(), self._state()
        earlier_steps = [step for turn in state.turns for step in turn.steps]
        credit = SkillCreditHook(library, turn_id(self._id, state.turns_begun + 1), earlier_steps)
        response = await self._play(model, [credit, DriftNotes(library)])
        if not (model.shown and response.steps):
            return ToolResult(f"The code was not run. {response.reason}", is_error=True)
        # The kernel's own warnings are notices and part of what the model is shown.
        self._notices = [notice for notice in self._notices if notice not in model.shown.text]
        result, images = response.steps[-1].result, model.shown.images
        if len(images) < len(result.images):
            self._notices.append(f"Only {len(images)} of the {len(result.images)} images are included.")
        return ToolResult(model.shown.text, result.status != "ok", images, _changed(response))

    async def run_skill(self, name: str, arguments: dict[str, Any] | None = None) -> ToolResult:
        library = self._library()
        await asyncio.to_thread(skill_listing.mark_outdated, library)
        call = await asyncio.to_thread(SkillCall, library, name, arguments or {})
        await self._start()
        response = await self._play(StandIn(), [call])
        assert call.result
        return replace(call.result, notices=(*call.result.notices, *_changed(response)))

    async def undo(self) -> ToolResult:
        state = self._state()
        if not (state.turns or "undo" in state.incomplete):
            raise InputError("There is no call to undo.")
        self.activity = "Undoing"
        restored = await self._agent(StandIn()).undo()
        return _describe(restored, state.undone[-1])

    async def redo(self) -> ToolResult:
        state = self._state()
        if not (state.undone or "redo" in state.incomplete):
            raise InputError("There is nothing to redo. That is possible only straight after an undo.")
        self.activity = "Redoing"
        restored = await self._agent(StandIn()).redo()
        return _describe(restored, state.turns[-1])

    async def search_skills(self, words: str = "") -> ToolResult:
        if self._settings.mcp_config:  # Only the running servers know their tools.
            await self._start()
        self.activity = "Searching"
        return await asyncio.to_thread(skill_listing.search, self._library(), words)

    async def save_skill(self, name: str, description: str = "") -> ToolResult:
        skill_saving.require_result(self._state().turns)
        self.activity = "Testing the skill in a fresh sandbox"
        with skill_saving.explaining_refusal():
            events = await self._agent(StandIn(), saves_skills=True).save_skill(name)
        saved = [event for event in events if isinstance(event, SkillSaved)]
        notices = tuple(event.text for event in events if isinstance(event, Notice))
        report = await asyncio.to_thread(skill_saving.finish, self._library(), saved, self.mask(description), TASK)
        return ToolResult(report, notices=notices)

    def mask(self, text: str) -> str:
        return self._environment.started.executor.mask(text) if self._environment.started else text

    def take_notices(self) -> list[str]:
        notices, self._notices = self._notices, []
        return notices

    async def close(self) -> None:
        await self._environment.close()

    async def _start(self) -> None:
        self.activity = "Starting the sandbox"
        await self._environment.get()

    async def _play(self, model: StandIn, hooks: Sequence[Hooks]) -> Response:
        self.activity = "Running"
        turn = self._agent(model, hooks).run(TASK, step_timeout=self._settings.step_timeout)
        begun = self._state().turns_begun
        try:
            async for event in turn.stream():
                self._on_event(event)
        except asyncio.CancelledError:
            # A cancelled call gets no reply, so the next one says what it cost.
            state = self._state()
            for step in state.turns[-1].steps if state.turns_begun > begun else ():
                if not step.result.variables_kept:
                    said = " ".join(remark.text for remark in step.result.remarks)
                    self._notices.append(f"The kernel was replaced to stop a cancelled call. {said}")
            raise
        return await turn.response()

    def _agent(self, model: StandIn, hooks: Sequence[Hooks] = (), saves_skills: bool = False) -> CodeActAgent:
        """With its skills on, an agent would save every function that a call defines and uses, unasked."""
        assert self._environment.started
        agent = CodeActAgent(
            model,
            self._environment.started.executor,
            reflect=False,
            memory=False,
            remember=False,
            sub_model=False,
            skills=saves_skills,
            hooks=hooks,
        )
        agent.session = self._id
        return agent

    def _state(self) -> SessionState:
        environment = self._environment.started
        session = environment.executor.turn_lock.sessions.get(self._id) if environment else None
        return session.state if session else SessionState()

    def _library(self) -> Library:
        if environment := self._environment.started:
            return Library.of(environment.executor.spec, environment.executor.workspace)
        workspace = Workspace.at(self._settings.workspace_path)
        return Library(workspace, skill_folders(workspace, self._settings.skills_dir, not self._settings.no_skills))

    def _on_event(self, event: Event) -> None:
        match event:
            case Notice(text):
                self._notices.append(text)
                with contextlib.suppress(OSError):
                    print(visible(text), file=sys.stderr, flush=True)
            case Progress(label, detail=detail):
                self.activity = one_line(f"{label}: {detail}" if detail else label)
            case OutputChunk(text) if last_line := as_on_screen(text[-1000:]).strip().rpartition("\n")[2]:
                self.activity = one_line(last_line)


def _changed(response: Response) -> tuple[str, ...]:
    return (f"Changed files: {some_of(response.files_changed, LISTED_FILES)}.",) if response.files_changed else ()


def _describe(restored: Restored, turn: PastTurn) -> ToolResult:
    """It names the call, since a client cannot see which of its refused or cancelled calls had begun."""
    call = f"the call `{one_line(turn.steps[0].code, 80)}`" if turn.steps else "a call that did not run to its end"
    files = f"{counted(len(restored.files), 'file')} ({some_of(restored.files, LISTED_FILES)})"
    what = " and ".join(filter(None, [files if restored.files else "", "the variables" if restored.variables else ""]))
    done = f"{'Undid' if restored.kind == 'undo' else 'Redid'} {call}" + (", in part" if restored.problems else "")
    lines = [f"{done}. Restored {what or 'nothing'}.", *restored.problems]
    if restored.edited:
        lines.append(f"Someone else had edited {some_of(restored.edited)}. That version is in {restored.recovered}.")
    return ToolResult("\n".join(lines))
