"""Plays one turn, from its task to its response."""

import asyncio
from dataclasses import replace
from functools import partial

from ..checkpoints.files import for_people
from ..common.text import some_of
from ..events import INTERRUPTED, FilesChanged, Notice, Response, TurnFinished, TurnStarted
from ..models import prices
from ..models.calling import BudgetExceededError, require_price
from ..models.images import load_images
from ..retry.attempt import Stage
from ..retry.guarding import CheckGuard
from ..retry.loop import AttemptLoop, Result
from ..retry.protecting import Protection
from ..retry.verifiers import verify_all
from ..sessions.state import PastTurn
from ..skills.using import count_uses
from ..steps.acting import Actions
from ..steps.briefing import Brief, Briefer
from ..steps.coaching import Coach
from ..steps.loop import StepLoop
from ..storage.start_up import start_up_modules
from .crew import Shift
from .options import Options
from .tally import tally


async def play(shift: Shift, task: str, options: Options) -> None:
    executor, response = shift.crew.executor, Response("", "error", INTERRUPTED)
    await _open_budget(shift, options)
    shift.emit(TurnStarted(executor.mask(task)))
    turn = shift.session.begin_turn()
    modules = start_up_modules(shift.session.timeline.files.folder.root)
    try:
        with executor.gate.asking(shift.crew.approve):
            result = await _attempts(shift, turn, options)
        response = Response(result.attempt.answer, result.status, result.reason, result.attempt.value, result.verdict)
        await _learn(shift, turn, result)
    except BudgetExceededError as error:
        response = Response("", "limit", str(error))
    except Exception as error:
        response = replace(response, status="error", reason=executor.mask(str(error)))
        raise
    finally:
        _warn_of_start_up_modules(shift, modules)
        _finish(shift, turn, response)


async def _open_budget(shift: Shift, options: Options) -> None:
    budget, limits = shift.actor.budget, options.limits
    budget.max_cost, budget.max_tokens = limits.max_cost, limits.max_total_tokens
    for model in (shift.actor.model, shift.helper.model, *options.strategy.models):
        await prices.load(model.info)
        if limits.max_cost is not None:
            require_price(model)


async def _attempts(shift: Shift, turn: PastTurn, options: Options) -> Result:
    crew, emit, limits = shift.crew, shift.emit, options.limits
    conversation, timeline, learner = shift.session.conversation, shift.session.timeline, shift.learner_of(turn)
    images = await asyncio.to_thread(load_images, options.images) if options.images else ()
    if len(images) < len(options.images) or (images and not shift.actor.model.info.vision):
        emit(Notice("The model is not shown every image: it cannot see, or they are unreadable or over four."))
    brief = Brief(turn.task, images, options.answers.instruction, options.skill_sources, crew.system_extension)
    briefer = Briefer(brief, conversation, crew.executor, crew.library, learner, emit)
    actions = Actions(
        conversation,
        crew.executor,
        timeline.acting,
        timeline.new_warnings,
        learner,
        crew.approve,
        limits.step_timeout,
        emit,
    )
    steps = StepLoop(conversation, shift.actor, shift.helper, actions, Coach(briefer), options.answers, limits, emit)
    protection = Protection(options.protect, timeline.files, turn.start.files)
    guard = CheckGuard(crew.executor, timeline.files, turn.start.files, protection, emit)
    verify = partial(verify_all, options.verifiers)
    stage = Stage(steps, briefer, timeline, turn.start, guard, options.verifiers, verify)
    return await AttemptLoop(stage, options.strategy, options.attempts).run(turn.task)


async def _learn(shift: Shift, turn: PastTurn, result: Result) -> None:
    verdict = result.verdict
    await shift.learner_of(turn).settle(result.attempt.number, verdict)
    work = shift.work_of(turn, result.attempt.answer, verdict.outcome == "verified")
    failing = await count_uses(shift.crew.library, work.earlier, turn.steps, verdict, shift.emit)
    if verdict.outcome != "failed":
        await shift.saver.save(replace(work, failing=failing))


def _warn_of_start_up_modules(shift: Shift, earlier: dict[str, object]) -> None:
    now = start_up_modules(shift.session.timeline.files.folder.root)
    if names := [name for name, stamps in now.items() if earlier.get(name) != stamps]:
        shift.emit(
            Notice(
                f"This turn left {some_of(names)} in the working folder. Any `python -m` command that you start "
                "there would run it, outside the sandbox. Read it or remove it first."
            )
        )


def _finish(shift: Shift, turn: PastTurn, response: Response) -> None:
    session, files = shift.session, shift.session.timeline.files
    if response.status in ("error", "limit"):
        session.conversation.tell(f"[The turn was stopped. {response.reason}]")
    if changed := for_people(files.changes(turn.start.files)):
        shift.emit(FilesChanged(changed))
    if files.problem:
        shift.emit(Notice(f"Changes to files are not tracked, and cannot be undone: {files.problem}."))
    if session.problem:
        shift.emit(Notice(session.problem))
    shift.emit(TurnFinished(tally(replace(response, session=session.id), shift.happened)))
