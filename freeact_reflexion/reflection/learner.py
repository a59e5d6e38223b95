"""One turn's learning: what to recall, when to reflect, and which lessons have earned trust."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ..common.notes import note
from ..common.text import one_line, paragraphs, shorten
from ..errors import InputError
from ..events import (
    ActionFinished,
    AttemptFinished,
    Emit,
    Event,
    Failure,
    Lesson,
    LessonConfirmed,
    LessonsRecalled,
    Notice,
    Reflected,
    Step,
    Verdict,
)
from ..prompts import prompt
from .advice import as_lesson
from .memory import MAX_TEXT, Episode, Memory
from .progress import fix_for, new_lines
from .quoting import quote_data, untrusted_texts
from .reflector import Reflector
from .showing import findings_text, for_task, is_safe_to_copy, lesson_note, within_budget
from .signatures import signature

T = TypeVar("T")

MAX_ACTION_CRITIQUES = 3
REVIEWED_STEPS = 3
QUOTED_STEPS = 10


@dataclass
class _Shown:
    """A lesson that the model has seen in this turn, and how many steps had run by then."""

    lesson: Lesson
    position: int
    recalled: bool
    failed: Step | None = None
    attempt: int = 0


@dataclass
class Learning:
    """What a turn has seen so far. It is kept, since the user's verdict may come later."""

    steps: list[Step] = field(default_factory=list)
    attempt: int = 1
    shown: dict[int, _Shown] = field(default_factory=dict)
    errors_seen: set[str] = field(default_factory=set)
    errors_critiqued: set[str] = field(default_factory=set)
    critiques: list[str] = field(default_factory=list)
    counted: bool = False

    @classmethod
    def replayed(cls, events: Iterable[Event]) -> "Learning":
        """That of a turn in an earlier process."""
        learning, failed = cls(counted=True), None
        for event in events:
            if isinstance(event, ActionFinished):
                learning.steps.append(event.step)
                failed = event.step if event.step.result.failure else None
            elif isinstance(event, AttemptFinished):
                learning.attempt, failed = event.number, None
            elif isinstance(event, Reflected | LessonsRecalled):
                recalled = isinstance(event, LessonsRecalled)
                for lesson in event.lessons if isinstance(event, LessonsRecalled) else filter(None, [event.lesson]):
                    shown = _Shown(lesson, len(learning.steps), recalled, failed, learning.attempt)
                    learning.shown.setdefault(lesson.id, shown)
        return learning


@dataclass(frozen=True)
class Learner:
    _task: str
    _session: str
    _memory: Memory | None
    _reflector: Reflector | None
    _emit: Emit
    _so_far: Learning

    @property
    def critiques(self) -> list[str]:
        return self._so_far.critiques

    @property
    def taught(self) -> tuple[str, ...]:
        """What the user has taught that the model saw in this turn."""
        return tuple(shown.lesson.text for shown in self._so_far.shown.values() if shown.lesson.status == "taught")

    @property
    def _trusts_findings(self) -> bool:
        """A small model's critique garbles the findings, so where there are any, they are the lesson."""
        return bool(self._reflector and self._reflector.small)

    async def recall(self) -> list[Lesson]:
        """The lessons that bear on the task. A memory that cannot be opened is the user's to mend."""
        return await asyncio.to_thread(self._memory.recall, self._task) if self._memory else []

    async def show(self, lessons: Sequence[Lesson], small: bool, failed: Step | None = None) -> list[Lesson]:
        """Those that the model is to see, worded for this task. A `small` one copies whatever it reads."""
        worded = {lesson.id: await self._for_this_task(lesson) for lesson in lessons}
        chosen = within_budget(lesson for lesson in lessons if not small or is_safe_to_copy(worded[lesson.id]))
        news = [lesson for lesson in chosen if failed or lesson.id not in self._so_far.shown]
        for lesson in news:
            shown = self._so_far.shown.setdefault(lesson.id, _Shown(lesson, len(self._so_far.steps), recalled=True))
            shown.failed = shown.failed or failed
        if news:
            self._emit(LessonsRecalled(tuple(news)))
        return [worded[lesson.id] for lesson in chosen]

    async def after_step(self, step: Step, small: bool) -> tuple[tuple[str, ...], str]:
        """What the model is told beside a step's output: notes from memory, and then what to do."""
        if step.attempt != self._so_far.attempt:
            self._so_far.errors_seen.clear()  # The conversation was rewound, and the notes with it.
        self._so_far.steps.append(step)
        self._so_far.attempt = step.attempt
        failure = step.result.failure
        if failure is None:  # Also when the sandbox itself went away, which is not the model's fault.
            return (), ""
        error = signature(failure)
        recalled, known = list[str](), False
        if error not in self._so_far.errors_seen:
            self._so_far.errors_seen.add(error)
            same, alike = await self._stored(Memory.recall_for_error, failure) or ([], [])
            # One that was shown before and did not prevent the error is not enough.
            trusted = {lesson.id for lesson in same if lesson.status != "candidate"} - self._so_far.shown.keys()
            shown = await self.show([*same, *([] if small else alike)][:2], small, failed=step)
            recalled, known = list(map(lesson_note, shown)), any(lesson.id in trusted for lesson in shown)
        critique = "" if known else await self._critique_action(step, failure, error)
        # The findings are surer than any critique, and a model heeds most what it read last.
        notes = tuple(filter(None, [critique, *recalled]))
        return notes, paragraphs(findings_text(failure.findings), prompt("after_failure"))

    async def critique_attempt(
        self, attempt: int, steps: Sequence[Step], answer: str, evidence: str, findings: Sequence[str]
    ) -> None:
        if findings and self._trusts_findings:
            what = f'An attempt at "{one_line(self._task, 120)}" failed. {self._quoted(evidence, steps, findings)}'
            await self._keep(as_lesson(what, findings, steps), attempt)
        else:
            ending = f"{_answered(answer, steps)}This was not accepted. {evidence}\n{findings_text(findings)}"
            await self._reflect(attempt, steps[-REVIEWED_STEPS:], ending, untrusted_texts([], findings, evidence))

    async def correct(self, attempt: int, steps: Sequence[Step], answer: str, why: str) -> None:
        """The user says that the turn went wrong. What they say is kept as taught."""
        ending = f"{_answered(answer, steps)}The user says that this is wrong. {why}"
        if why:
            lesson = await self._stored(
                Memory.teach, shorten(why, MAX_TEXT), Episode(self._task, self._session, attempt)
            )
            self._emit(Reflected(why, lesson))
        if not (why and self._trusts_findings):
            await self._reflect(attempt, steps[-REVIEWED_STEPS:], ending, users_words=why)

    async def settle(self, attempt: int, verdict: Verdict) -> None:
        """At the end of the turn: confirm lessons whose failure is past, and count each use."""
        for shown in self._so_far.shown.values():
            fix = self._fix(shown, attempt, verdict)
            if fix is not None and (lesson := await self._stored(Memory.confirm, shown.lesson.id, fix)):
                self._emit(LessonConfirmed(lesson))
            if shown.recalled and not self._so_far.counted:
                await self._stored(Memory.count_use, shown.lesson.id, self._helped(shown, fix, verdict))
        self._so_far.counted = True  # The user's verdict may settle the turn a second time.

    def _fix(self, shown: _Shown, attempt: int, verdict: Verdict) -> str | None:
        if verdict.outcome == "failed":
            return None
        later = [step for step in self._so_far.steps[shown.position :] if step.attempt == attempt]
        verified = verdict.outcome == "verified"
        if shown.failed:
            return fix_for(shown.failed, later, verified)
        if verified and not shown.recalled and attempt > shown.attempt:  # A critique of an earlier attempt.
            return new_lines(self._so_far.steps[: shown.position], [s for s in later if not s.result.failure])
        return None

    def _helped(self, shown: _Shown, fix: str | None, verdict: Verdict) -> bool:
        failures = [step.result.failure for step in self._so_far.steps[shown.position :]]
        recurred = any(f and f.summary[:MAX_TEXT] == shown.lesson.error for f in failures)
        return verdict.outcome != "failed" and not recurred and (fix is not None or not shown.failed)

    async def _critique_action(self, step: Step, failure: Failure, error: str) -> str:
        if error in self._so_far.errors_critiqued or len(self._so_far.errors_critiqued) == MAX_ACTION_CRITIQUES:
            return ""
        self._so_far.errors_critiqued.add(error)
        if failure.findings and self._trusts_findings:
            await self._keep(
                as_lesson(self._quoted(failure.summary, [], failure.findings), failure.findings, [step]),
                step.attempt,
                step,
            )
            return ""
        critique = await self._reflect(step.attempt, [step], failed=step)
        return note("critique", critique) if critique else ""

    async def _reflect(
        self,
        attempt: int,
        steps: Sequence[Step],
        ending: str = "",
        untrusted: Sequence[str] = (),
        users_words: str = "",
        failed: Step | None = None,
    ) -> str | None:
        """`untrusted` holds what the data had a say in, beside the steps' output."""
        critique = await self._reflector.critique(self._task, steps, ending) if self._reflector else None
        if critique:
            sources = [*untrusted, *untrusted_texts(self._so_far.steps[-QUOTED_STEPS:])]
            critique = shorten(quote_data(critique, sources, f"{self._task} {users_words}"), MAX_TEXT)
            self._so_far.critiques.append(critique)
            await self._keep(critique, attempt, failed)
        return critique

    def _quoted(self, text: str, steps: Sequence[Step], findings: Sequence[str]) -> str:
        """For a lesson that is made of an error or a check's output, which may itself repeat the data."""
        printed = [step.result.text for step in steps if not step.result.failure]
        return quote_data(text, [*printed, *untrusted_texts([], findings)], self._task)

    async def _keep(self, text: str, attempt: int, failed: Step | None = None) -> None:
        episode = Episode(self._task, self._session, attempt)
        if lesson := await self._stored(Memory.note, text, episode, failed and failed.result.failure):
            new = _Shown(lesson, len(self._so_far.steps), recalled=False, attempt=attempt)
            shown = self._so_far.shown.setdefault(lesson.id, new)
            shown.failed = shown.failed or failed
        self._emit(Reflected(text, lesson))

    async def _for_this_task(self, lesson: Lesson) -> Lesson:
        records = await self._stored(Memory.records, lesson.id) or []
        return for_task(lesson, (episode.task for record in records for episode in record.episodes[-4:]), self._task)

    async def _stored(self, method: Callable[..., T], *arguments: Any) -> T | None:
        """Call the memory, if there is one. Trouble with it does not cost the user the turn."""
        try:
            return await asyncio.to_thread(method, self._memory, *arguments) if self._memory else None
        except InputError as error:
            self._emit(Notice(str(error)))
            return None


def _answered(answer: str, steps: Sequence[Step]) -> str:
    """With no steps, the answer is all the work that there is to review."""
    return f"The answer given: {shorten(answer, 600 if steps else 5000)}\n" if answer else ""
