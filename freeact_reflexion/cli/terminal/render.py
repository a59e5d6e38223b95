"""Shows events on a screen."""

import asyncio
import re
from functools import cached_property

from ... import events as e
from ...common.text import counted, one_line, some_of
from ...core.stream import Turn
from .live_output import are_final
from .rule_lines import kept_line
from .screen import Screen

# Rendering is slow, so the rest of a longer reply is printed as it is.
MAX_MARKDOWN = 50_000
PLAIN_PIECE = 10_000
SPINNER_WIDTH = 9

_STYLES = {"verified": "green", "unverified": "dim", "failed": "red", "limit": "yellow", "error": "red"}
_RESTORED = {"reset": "Reset", "undo": "Undid the last turn", "redo": "Redid the turn", "best": "Kept attempt {}"}
_FENCE = re.compile(r"^[ \t]*(```|~~~)", re.MULTILINE)


class Renderer:
    """With `replaying`, tasks are shown too, and nothing passing is."""

    def __init__(self, screen: Screen, replaying: bool = False, forget_command: str = "lessons forget") -> None:
        self.screen = screen
        self.shown_code = ""
        self._replaying = replaying
        self._forget_command = forget_command
        self._rules: tuple[int, ...] = ()
        self._reply = self._printed = self._thought = ""
        self._remarks = ""
        self._attempts, self._reply_size = 1, 0
        self._failing = self._returned = False
        self._waits: dict[str, e.Progress] = {}
        self._subagents: dict[str, int] = {}

    def __call__(self, event: e.Event) -> None:
        match event:
            case e.TextChunk(text):
                self._stream_reply(text)
            case e.ThinkingChunk(text):
                self._thought = self._thought[-300:] + text
                self._busy(f"thinking: {self._thought}")
            case e.OutputChunk(text, is_remarks=True):
                self._remarks = text  # Shown with the result, which says where the traceback is.
            case e.OutputChunk(text):
                self._stream_output(text)
            case e.Progress():
                self._show_progress(event)
            case e.ModelCalled():
                pass
            case e.ToolCalled() | e.ApprovalDecided() | e.Compacted():
                pass  # They can come in the middle of a line of output.
            case _:
                if isinstance(event, e.ActionFinished):
                    self._show_remarks(event.step.result)
                self.flush()
                self._show(event)
                if remark := describe(event):
                    is_warning = isinstance(event, e.Notice | e.ModelRetrying | e.DriftFound)
                    self.screen.quiet(remark, "yellow" if is_warning else "dim")

    def flush(self) -> None:
        if self._reply.strip():
            self.screen.markdown(self._reply)
        if self._printed:
            self.screen.output(self._printed)
        self._reply = self._printed = self._thought = ""
        self._reply_size = 0

    def _show(self, event: e.Event) -> None:
        screen = self.screen
        match event:
            case e.TurnStarted(task):
                self._returned, self._subagents = False, {}
                if self._replaying:
                    screen.line(f"\n> {task}", "bold")
                self._busy("working")
            case e.Steered(text):
                screen.line(f"> {text}", "bold")
            case e.AttemptStarted(number, limit):
                self._attempts = limit
                if number > 1:
                    screen.line(f"\nAttempt {number} of {limit}", "bold")
            case e.ActionStarted(code):
                if code != self.shown_code:  # An approval has just shown it.
                    screen.code(code)
                self.shown_code, self._failing = "", False
                self._busy("running")
            case e.ActionFinished(step):
                self._end_action(step.result)
            case e.AttemptFinished(number, verdict) if verdict.outcome == "failed" and self._attempts > 1:
                screen.quiet(f"Attempt {number} failed. {_start_of(verdict.evidence)}", "red")
            case e.RulesShown(ids) if ids != self._rules:
                self._rules = ids
                screen.quiet(f"Following your rule{'s' * (len(ids) > 1)} {some_of(list(map(str, sorted(ids))), 10)}.")
            case e.SubagentStarted(id, task):
                self._subagents[id] = number = len(self._subagents) + 1
                screen.quiet(f"Subagent {number}: {one_line(task, 200)}")
                self._busy("subagent working")
            case e.SubagentStep(id, step):
                ending = step.result.failure.summary if step.result.failure else step.result.text
                screen.quiet(f"  {self._subagents.get(id, '')}> {one_line(step.code, 70)} -> {one_line(ending, 40)}")
                self._busy("subagent working")
            case e.SubagentFinished(id, answer, reason):
                how = f"stopped. {one_line(reason, 200)}" if reason else f"answered: {one_line(answer, 200)}"
                screen.quiet(f"Subagent {self._subagents.get(id, '')} {how}", "yellow" if reason else "dim")
                self._busy("running")
            case e.RuleKept():
                screen.quiet(kept_line(event, self._forget_command), "green")
            case e.Restored():
                self._returned = event.kind == "best"
                for problem in restore_warnings(event):
                    screen.quiet(problem, "yellow")
            case e.TurnFinished(response):
                self._waits.clear()
                screen.pause()
                if self._returned and response.text:
                    screen.markdown(response.text)
                screen.quiet(outcome(response), _STYLES[response.status])

    def _end_action(self, result: e.ExecutionResult) -> None:
        if result.status != "ok" and not self._failing:
            self.screen.quiet(
                f"The action failed: {result.failure.summary if result.failure else result.status}", "red"
            )
        for finding in result.failure.findings[:2] if result.failure else ():
            self.screen.quiet(finding)
        for image in result.images[:10]:
            self.screen.image(image)
        self._busy("working")

    def _stream_reply(self, text: str) -> None:
        """Markdown is printed block by block. Until then its end shows in the passing line."""
        self._reply += text
        self._reply_size += len(text)
        if self._reply_size > MAX_MARKDOWN:
            if len(self._reply) > PLAIN_PIECE:
                self.screen.plain(self._reply)
                self._reply = ""
            return
        has_new_gap = "\n\n" in self._reply[-len(text) - 2 :]
        whole, _, rest = self._reply.rpartition("\n\n") if has_new_gap else ("", "", "")
        if rest[:1].strip() and len(_FENCE.findall(whole)) % 2 == 0:
            self._reply = rest
            self.screen.markdown(whole)
            self.screen.line("")
        self._busy(self._reply)

    def _stream_output(self, text: str) -> None:
        self._printed += text
        lines, newline, rest = self._printed.rpartition("\n")
        if newline and are_final(lines, rest):
            self.screen.output(lines)
            self._printed = rest
        self._busy(self._printed if "\r" in self._printed else rest or "running")

    def _show_remarks(self, result: e.ExecutionResult) -> None:
        traceback = next((remark.text for remark in result.remarks if remark.kind == "traceback"), "")
        start = self._remarks.rfind(traceback) if traceback else -1
        self._failing = start >= 0
        self._stream_output(self._remarks[:start] if self._failing else self._remarks)
        if self._failing:
            self.screen.output(self._remarks[start:].removesuffix("\n"), "red")
        self._remarks = ""

    def waits(self, width: int) -> str:
        """The waits that are under way, as one line. While the screen is not in use, the chat's prompt shows it."""
        if not self._waits:
            return ""
        from .progress_bars import progress_bars

        return progress_bars(list(self._waits.values()), width)

    def _show_progress(self, event: e.Progress) -> None:
        self._waits[event.label] = event
        if event.done >= event.total:
            del self._waits[event.label]
        if not self.screen.console.is_interactive:
            self._progress_lines(event)
        elif self.screen.is_in_use and not (
            self._reply or self._thought
        ):  # A reply that is being written shows itself.
            self._busy(self.waits(self.screen.console.width - SPINNER_WIDTH) or "working")

    @cached_property
    def _progress_lines(self) -> e.Emit:
        from ...common.progress_lines import ProgressLines

        return ProgressLines(self.screen.quiet)

    def _busy(self, status: str) -> None:
        if not self._replaying:
            self.screen.busy(status)


def without_repeats(show: e.Emit) -> e.Emit:
    """For a run of many tasks, each of which would give the same notice."""
    told: set[e.Notice] = set()

    def show_once(event: e.Event) -> None:
        if not isinstance(event, e.Notice) or event not in told:
            show(event)
        if isinstance(event, e.Notice):
            told.add(event)

    return show_once


async def show_turn(turn: Turn, show: e.Emit) -> None:
    shown = 0
    try:
        async for event in turn.stream():
            shown += 1
            show(event)
    except asyncio.CancelledError:
        for event in [event async for event in turn.stream()][shown:]:  # How the turn wound up.
            show(event)
        raise


def describe(event: e.Event) -> str | None:
    """The quiet line for an event, if it has one."""
    match event:
        case e.Notice(text):
            return text
        case e.ModelRetrying(reason, seconds):
            return f"{reason} Trying again in {seconds:.0f} s."
        case e.Reflected(text, lesson):
            return f"{f'Lesson {lesson.id}' if lesson else 'Reflection'}: {text}"
        case e.LessonsRecalled(lessons):
            return "\n".join(f"Recalled lesson {x.id} ({x.status}): {one_line(x.text, 140)}" for x in lessons)
        case e.LessonConfirmed(lesson):
            return f"Lesson {lesson.id} is confirmed."
        case e.TurnJudged(verdict):
            return f"The turn now counts as {verdict.outcome}."
        case e.SkillUsed(name):
            return f"Used the skill {name}."
        case e.SkillSaved(name, status, version, changes):
            which = f"version {version} of " if version > 1 else ""
            return "\n  ".join([f"Saved {which}the skill {name} ({status}).", *changes])
        case e.DriftFound(skill, sentences):
            return "\n  ".join([f"The inputs of {skill} have changed, so its result may be wrong:", *sentences])
        case e.FilesChanged(paths):
            return f"Changed: {some_of(paths, 8)}"
        case e.Restored():
            parts = [counted(len(event.files), "file"), *["variables"] * event.variables]
            where = f" What was replaced is in {event.recovered}." if event.recovered and event.kind != "reset" else ""
            what = _RESTORED[event.kind].format(event.attempt) + ", in part" * bool(event.problems)
            return f"{what}: restored {', '.join(parts)} and conversation.{where}"
    return None


def restore_warnings(event: e.Restored) -> list[str]:
    edited = f"{some_of(event.edited)} had been edited since. That version is in {event.recovered}."
    return [*event.problems, *[edited] * bool(event.edited)]


def outcome(response: e.Response) -> str:
    by = response.verdict.by if response.verdict else ""
    how = {
        "verified": f"verified by the {by or 'strategy'}",
        "unverified": "unverified, but approved by the judge" if by == "judge" else "unverified",
    }.get(response.status, response.status)
    if response.reason == e.INTERRUPTED:
        how = "interrupted"
    said = response.verdict.evidence if response.verdict and response.status == "unverified" and by != "judge" else ""
    why = _start_of(response.reason if response.status in ("failed", "limit") else said)
    return f"{how}, {counted(len(response.steps), 'step')}, {spending(response.usage)}" + (f". {why}" if why else "")


def spending(usage: e.Usage) -> str:
    cost = "cost unknown" if usage.cost is None else f"${usage.cost:.4f}" if usage.cost else "$0"
    return f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out, {cost}"


def _start_of(evidence: str) -> str:
    lines = evidence.splitlines()
    return "\n".join(lines if len(lines) <= 7 else [lines[0], "...", *lines[-5:]])
