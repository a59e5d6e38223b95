"""Turns a session's events into the updates that an editor shows."""

from collections import defaultdict
from collections.abc import Callable

from ... import events as e
from ...common.text import counted, one_line
from . import contents
from .actions import ActionView, Files, fields_for
from .outbox import Outbox, escaped
from .tool_calls import ToolCalls

# Code may call a host tool in a loop.
MAX_HOST_CALLS_AN_ACTION = 20
_WITH_OWN_EVENTS = ("llm_map", "subagent")

# The sentences for an event that is neither a reply nor a tool call, if it has any.
Describe = Callable[[e.Event], str | None]


class View:
    """Call it with each event. `files` gives the working folder while a sandbox runs, and so not in a replay.

    `approved_action` and `approved_calls` hold the ids of tool calls that a permission request has already shown.
    """

    def __init__(self, outbox: Outbox, describe: Describe) -> None:
        self.outbox = outbox
        self.calls = ToolCalls(outbox)
        self.files: Callable[[], Files | None] = lambda: None
        self.approved_action: str | None = None
        self.approved_calls: defaultdict[str, list[str]] = defaultdict(list)
        self.response: e.Response | None = None
        self.context_tokens = 0
        self._describe = describe
        self._action: ActionView | None = None
        self._subagents: dict[str, str] = {}
        self._progress: dict[str, tuple[str, int]] = {}
        self._retries: set[str] = set()
        self._rules: tuple[int, ...] = ()
        self._host_calls = self._position = 0
        self._attempts, self._has_returned = 1, False

    @property
    def is_acting(self) -> bool:
        return bool(self._action and self._action.result is None)

    def __call__(self, event: e.Event) -> None:
        if self._action and not self.is_acting:
            self._close_action()
        match event:
            case e.TextChunk(text):
                self.outbox.say(text)
            case e.ThinkingChunk(text):
                self.outbox.think(text)
            case e.Replied(withdrawn=withdrawn):
                self.outbox.end_reply()
                self.outbox.note("That reply was withdrawn, and the model is asked again." * withdrawn)
            case e.ModelCalled(purpose="action", usage=usage) if not self.is_acting:
                self.context_tokens = usage.input_tokens + usage.output_tokens
            case e.ActionStarted(code):
                self._action = ActionView(self.calls, code, self.approved_action, self.files())
                self.approved_action, self._host_calls, self._retries = None, 0, set()
            case e.OutputChunk(text) if self._action:
                self._action.add_output(text)
            case e.ActionFinished(step) if self._action:
                self._action.finish(step.result)
            case e.ToolCalled(name) if name not in _WITH_OWN_EVENTS:
                self._show_host_call(event)
            case e.Progress():
                self._show_progress(event)
            case e.SubagentStarted() | e.SubagentStep() | e.SubagentFinished():
                self._show_subagent(event)
            case _:
                self._show_in_words(event)

    def mark_files(self) -> None:
        """The diffs of a turn, an undo or a redo start here."""
        self._position = files.history.position if (files := self.files()) else 0

    def end_prompt(self) -> None:
        self._close_action()
        self.calls.end_all()
        self.approved_action = None
        for waiting in (self.approved_calls, self._subagents, self._progress):
            waiting.clear()

    def _close_action(self) -> None:
        if self._action:
            self._action.close()
        self._action = None

    def _show_in_words(self, event: e.Event) -> None:
        match event:
            case e.TurnStarted():
                self._has_returned = False
                self.mark_files()
            case e.AttemptStarted(limit=limit):
                self._attempts = limit
            case e.AttemptFinished() if self._attempts == 1:
                return  # The turn's last line says the same.
            case e.RulesShown(ids):
                if ids == self._rules:
                    return
                self._rules = ids
            case e.ModelRetrying(reason) if self.is_acting:  # Each of an `llm_map`'s calls may meet the same fault.
                if reason in self._retries:
                    return
                self._retries.add(reason)
            case e.Restored(kind="undo" | "redo"):
                self._show_diffs("Restored")
            case e.Restored(kind):
                self._has_returned = kind == "best"
            case e.FilesChanged():
                self._show_diffs("Changed")
            case e.TurnFinished(response):
                self.response = response
                if self._has_returned and response.text:  # The last answer on the screen is another attempt's.
                    self.outbox.paragraph(response.text)
        self.outbox.note(self._describe(event) or "")

    def _show_diffs(self, verb: str) -> None:
        if not ((files := self.files()) and (changes := contents.changes_since(files.history, self._position))):
            return
        title = f"{verb} {counted(len(changes), 'file')}"
        id = self.calls.start(title, "edit", "in_progress", locations=contents.locations_of(files.history, changes))
        self.calls.end(id, True, lambda: {"content": contents.diffs_of(files.history, changes, files.mask)})

    def _show_host_call(self, event: e.ToolCalled) -> None:
        self._host_calls += 1
        if approved := self.approved_calls[event.name]:
            id = approved.pop(0)
        elif self._host_calls <= MAX_HOST_CALLS_AN_ACTION:
            id = self.calls.start(kind="other", status="in_progress", **fields_for(event.call))
        else:
            return
        self.calls.end(
            id, not event.error, content=[contents.code_block(event.call), *contents.output_block(event.error)]
        )

    def _show_progress(self, event: e.Progress) -> None:
        percent = 100 * event.done // (event.total or 1)
        title = one_line(f"{event.label}: {percent}% {event.detail}", 120)
        id, shown = self._progress.get(event.label) or (self.calls.start(title, "other", "in_progress"), percent)
        self._progress[event.label] = id, percent
        if event.done >= event.total:
            self.calls.end(self._progress.pop(event.label)[0], True, title=title)
        elif percent != shown:
            self.calls.update(id, title=title)

    def _show_subagent(self, event: e.SubagentStarted | e.SubagentStep | e.SubagentFinished) -> None:
        match event:
            case e.SubagentStarted(id, task):
                title, content = f"Subagent: {one_line(task, 80)}", [contents.markdown(escaped(task))]
                self._subagents[id] = self.calls.start(title, "think", "in_progress", content=content)
            case e.SubagentStep(step=step):
                fields = fields_for(step.code)
                call = self.calls.start(f"Subagent: {fields.pop('title')}", "execute", "in_progress", **fields)
                code, result = fields["content"], step.result
                self.calls.end(call, result.status == "ok", lambda: {"content": [*code, *contents.result_of(result)]})
            case e.SubagentFinished(id, answer, reason) if id in self._subagents:
                content = [contents.markdown(answer or escaped(reason))]
                self.calls.end(self._subagents.pop(id), not reason, content=content)
