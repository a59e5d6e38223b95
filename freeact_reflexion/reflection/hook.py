"""The hook for Reflexion: it recalls lessons, and turns failures into critiques and new lessons."""

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..checkpoints.short_diffs import short_diff
from ..common.notes import Note
from ..common.signatures import signature
from ..common.text import one_line, shorten
from ..core.context import RunContext
from ..core.hooks import Hooks
from ..core.prompt import Prompt
from ..core.results import AttemptResult
from ..events import Failure, Finding, Lesson, LessonsRecalled, Reflected, RuleKept, Step
from ..memory.protocol import Episode
from ..memory.store import MAX_TEXT
from ..memory.store_access import StoreAccess
from ..sandbox import jobs
from ..small_models.finding_lessons import lesson_from_findings
from ..small_models.profile import profile_of
from .critiques import FailedWork, write_critique
from .learning import Learning
from .lesson_notes import for_task, is_safe_to_copy, lesson_note, within_budget
from .quoting import quote_data, untrusted_texts
from .slips import is_failed_model_call, is_first_slip, is_refused_rule

MAX_ACTION_CRITIQUES = 3
QUOTED_STEPS = 100


class ReflectionHook(Hooks):
    """Without `reflect` it only recalls. `critiques_attempts` says whether the strategy wants failed attempts reviewed.

    With `reads_unasked` it may look into the files that the task names. With `teaches`, the reason that the
    user gives for a bad verdict is kept as a taught lesson.
    """

    def __init__(
        self,
        store: StoreAccess,
        learning: Learning,
        reflect: bool,
        critiques_attempts: Callable[[], bool],
        reads_unasked: bool,
        teaches: bool,
    ) -> None:
        self._store = store
        self._learning = learning
        self._reflect = reflect
        self._critiques_attempts = critiques_attempts
        self._reads_unasked = reads_unasked
        self._teaches = teaches
        self._recalled: list[Lesson] | None = None

    async def before_attempt(self, ctx: RunContext, prompt: Prompt) -> Prompt:
        """Add the lessons that bear on the task. The user's own come after it, where they count most."""
        # A memory that cannot be opened at all is the user's to fix, so this may raise.
        if self._recalled is None or any(isinstance(event, RuleKept) and event.replaced for event in ctx.events):
            self._recalled = await self._store.call(ctx, lambda store: store.recall(ctx.task)) or []
        lessons = await self._show(ctx, profile_of(ctx.model).lessons_beside(prompt.example, self._recalled))
        return replace(
            prompt,
            notes=(*prompt.notes, *(lesson_note(lesson) for lesson in lessons if lesson.status != "taught")),
            reminders=(*prompt.reminders, *(lesson_note(lesson) for lesson in lessons if lesson.status == "taught")),
        )

    async def after_step(self, ctx: RunContext, step: Step) -> list[Note]:
        """After a failure, give the lessons about that error and, unless one is trusted, a critique."""
        learning = self._learning
        if step.attempt != learning.attempt:
            learning.errors_seen.clear()  # The conversation was rewound, and the notes with it.
        is_slip = is_first_slip(step, learning.steps[-1] if learning.steps else None)
        learning.steps.append(step)
        learning.attempt = step.attempt
        failure = step.result.failure
        # There is no failure if the sandbox itself went away.
        if failure is None or is_slip or is_refused_rule(step) or is_failed_model_call(step):
            return []
        lessons, is_known = await self._recall_for_error(ctx, step, failure)
        critique = None if is_known else await self._critique_action(ctx, step, failure)
        return [*([Note("critique", critique)] if critique else []), *map(lesson_note, lessons)]

    async def after_attempt(self, ctx: RunContext, result: AttemptResult) -> AttemptResult | None:
        if result.verdict.outcome != "failed" or not self._critiques_attempts():
            return None
        return result.with_findings(await self._review(ctx, result, self._episode(ctx, result.number)))

    async def on_verdict(self, ctx: RunContext, result: AttemptResult) -> None:
        """When the user says that the turn went wrong, it is critiqued as any failed attempt is."""
        if not (result.is_revision and result.verdict.outcome == "failed"):
            return
        episode = self._learning.correction = self._episode(ctx, result.number)
        if self._teaches and (why := result.verdict.evidence):
            lesson = await self._store.try_call(ctx, lambda store: store.teach(shorten(why, MAX_TEXT), episode))
            ctx.emit(Reflected(why, lesson))
        if self._reflect:
            await self._review(ctx, result, episode)

    async def _review(self, ctx: RunContext, result: AttemptResult, episode: Episode) -> tuple[Finding, ...]:
        """Critique a failed attempt. If no code raised, the cause is often in the data, so its files get a look."""
        async with ctx.checkpointer.acting():  # The kernel's threads run meanwhile.
            task = ctx.task if self._reads_unasked else ""
            findings = await jobs.about_files(ctx.sandbox, task, also_those_read=True) if result.steps else ()
        evidence, texts = result.verdict.evidence, [finding.text for finding in findings]
        users_words = evidence if result.is_revision else ""
        if (findings or users_words) and self._takes_findings_for_critiques(ctx):
            printed = [step.result.text for step in result.steps if not step.result.failure]
            quoted = quote_data(evidence, [*printed, *untrusted_texts([], texts)], f"{ctx.task} {users_words}")
            what = f'An attempt at "{one_line(ctx.task, 120)}" failed. {quoted}'
            await self._keep(ctx, lesson_from_findings(what, findings, result.steps), episode)
        elif self._reflect:
            diff = await asyncio.to_thread(short_diff, ctx.checkpointer.files, ctx.start.files, ctx.mask)
            verdict = "The user says that this is wrong." if result.is_revision else "This was not accepted."
            work = FailedWork(result.steps, result.answer, f"{verdict} {evidence}".strip(), texts, diff)
            await self._critique(ctx, work, episode, users_words)
        return findings

    async def _recall_for_error(self, ctx: RunContext, step: Step, failure: Failure) -> tuple[list[Lesson], bool]:
        """The lessons to show for an error that is new in this attempt, and whether one of them is trusted."""
        if (error := signature(failure)) in self._learning.errors_seen:
            return [], False
        self._learning.errors_seen.add(error)
        same, alike = await self._store.try_call(ctx, lambda store: store.recall_for_error(failure)) or ([], [])
        # One that was shown before, and did not prevent the error, is not enough.
        trusted = {lesson.id for lesson in same if lesson.status != "candidate"} - self._learning.shown.keys()
        wanted = same if profile_of(ctx.model).copies_lessons else [*same, *alike]
        shown = await self._show(ctx, wanted[:2], failed=step)
        return shown, any(lesson.id in trusted for lesson in shown)

    async def _show(self, ctx: RunContext, lessons: Sequence[Lesson], failed: Step | None = None) -> list[Lesson]:
        """Choose the lessons that the model is to see, note that it has, and word them for this task."""
        worded = {lesson.id: await self._worded_for_task(ctx, lesson) for lesson in lessons}
        if profile_of(ctx.model).copies_lessons:
            lessons = [lesson for lesson in lessons if is_safe_to_copy(worded[lesson.id])]
        chosen = within_budget(lessons)
        news = [lesson for lesson in chosen if failed or lesson.id not in self._learning.shown]
        for lesson in news:
            self._learning.note_shown(lesson, recalled=True, failed=failed)
        if news:
            ctx.emit(LessonsRecalled(tuple(news)))
        return [worded[lesson.id] for lesson in chosen]

    async def _worded_for_task(self, ctx: RunContext, lesson: Lesson) -> Lesson:
        records = await self._store.try_call(ctx, lambda store: store.records(lesson.id)) or []
        return for_task(lesson, (episode.task for record in records for episode in record.episodes[-4:]), ctx.task)

    async def _critique_action(self, ctx: RunContext, step: Step, failure: Failure) -> str | None:
        """Each distinct error gets one critique, up to a limit for the turn."""
        critiqued, error = self._learning.errors_critiqued, signature(failure)
        if error in critiqued or len(critiqued) == MAX_ACTION_CRITIQUES:
            return None
        critiqued.add(error)
        if failure.details and self._takes_findings_for_critiques(ctx):
            what = quote_data(failure.summary, untrusted_texts([], failure.findings), ctx.task)
            await self._keep(
                ctx, lesson_from_findings(what, failure.details, [step]), self._episode(ctx, step.attempt), step
            )
            return None
        return await self._critique(ctx, FailedWork([step]), self._episode(ctx, step.attempt), failed=step)

    async def _critique(
        self, ctx: RunContext, work: FailedWork, episode: Episode, users_words: str = "", failed: Step | None = None
    ) -> str | None:
        """Have a critique written, and keep it."""
        critique = await write_critique(ctx, work) if self._reflect else None
        if critique:
            changed_lines = re.sub(r"(?m)^[-+ ]", "", work.diff)
            sources = [
                changed_lines,
                *untrusted_texts(self._learning.steps[-QUOTED_STEPS:], work.findings, work.verdict),
            ]
            critique = shorten(quote_data(critique, sources, f"{ctx.task} {users_words}"), MAX_TEXT)
            self._learning.critiques.append(critique)
            await self._keep(ctx, critique, episode, failed)
        return critique

    async def _keep(self, ctx: RunContext, text: str | None, episode: Episode, failed: Step | None = None) -> None:
        if text is None:
            return
        failure = failed.result.failure if failed else None
        if lesson := await self._store.try_call(ctx, lambda store: store.note(text, episode, failure)):
            self._learning.note_shown(lesson, recalled=False, failed=failed, attempt=episode.attempt)
        ctx.emit(Reflected(text, lesson))

    def _episode(self, ctx: RunContext, attempt: int) -> Episode:
        return Episode(ctx.task, ctx.session, attempt)

    def _takes_findings_for_critiques(self, ctx: RunContext) -> bool:
        return self._reflect and profile_of(ctx.reflector).garbles_findings
