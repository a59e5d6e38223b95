"""Plays one turn from its task to its response, and takes the user's verdict on the last one."""

import asyncio
from dataclasses import replace
from functools import partial

from .briefing import Briefer
from .checkpoints.files import for_people
from .coaching import Coach
from .errors import InputError
from .events import (
    INTERRUPTED,
    Emit,
    Event,
    FilesChanged,
    Notice,
    Progress,
    Response,
    TurnFinished,
    TurnStarted,
    Verdict,
)
from .models import prices
from .models.base import Model
from .models.calling import Budget, BudgetExceededError, Caller, require_price
from .models.images import load_images
from .options import Crew, Task
from .reflection.learner import Learner
from .reflection.memory import Memory
from .reflection.reflector import Reflector
from .retry.attempt import Stage
from .retry.loop import AttemptLoop, Result
from .retry.protecting import Protection
from .retry.verifiers import verify_all
from .sessions.session import Session
from .sessions.state import PastTurn
from .skills.proposing import Work
from .skills.saving import Saver
from .skills.using import count_uses
from .steps.acting import Actions
from .steps.loop import StepLoop
from .turn import tally


class Player:
    def __init__(self, crew: Crew, model: Model, session: Session, emit: Emit) -> None:
        self._crew = crew
        self._session = session
        self._listener = emit
        self._happened: list[Event] = []
        self._budget = Budget()
        self._actor = Caller(model, crew.executor.mask, self._budget, self._emit)
        self._helper = replace(self._actor, model=crew.reflector_model or model)
        for used in (model, self._helper.model):
            crew.executor.mask.add("API key", getattr(used, "api_key", ""))

    async def play(self, task: Task) -> None:
        executor, response = self._crew.executor, Response("", "error", INTERRUPTED)
        await self._open_budget(task)
        task = replace(task, text=executor.mask(task.text))
        self._emit(TurnStarted(task.text))
        turn = self._session.begin_turn()
        executor.gate.approve = self._crew.approve
        try:
            result = await self._attempts(task, turn)
            attempt = result.attempt
            response = Response(attempt.answer, result.status, result.reason, attempt.value, result.verdict)
            await self._learn(turn, attempt.number, attempt.answer, result.verdict)
        except BudgetExceededError as error:
            response = Response("", "limit", str(error))
        except Exception as error:
            response = replace(response, status="error", reason=executor.mask(str(error)))
            raise
        finally:
            executor.gate.approve = None
            self._finish(turn, response)

    async def accept(self) -> None:
        turn, response = self._last_turn()
        if not response.text:
            raise InputError("The last turn gave no answer, so there is nothing to confirm.")
        verdict = Verdict("verified", "The user accepted it.", by="user")
        turn.response = replace(response, status="verified", verdict=verdict)
        await self._learner_of(turn).settle(_attempt_of(turn), verdict)
        saver = self._saver()
        await saver.judge(response.skills_saved, right=True)
        if not response.skills_saved:
            await saver.save(self._work(turn, response.text, verified=True))
        self._note_skills(turn)

    async def correct(self, why: str) -> None:
        turn, response = self._last_turn()
        why = self._crew.executor.mask(why)
        turn.response = replace(response, status="failed", verdict=Verdict("failed", why, by="user"))
        self._session.conversation.tell(f"That was wrong. {why}".strip())
        await self._saver().judge(response.skills_saved, right=False)
        await self._learner_of(turn).correct(_attempt_of(turn), turn.steps, response.text, why)

    async def save_skill(self, name: str | None) -> None:
        turn, response = self._last_turn()
        await self._saver().save(self._work(turn, response.text, response.status == "verified"), name, asked=True)
        self._note_skills(turn)

    def _emit(self, event: Event) -> None:
        if not isinstance(event, Progress):
            self._session.record(event)
            self._happened.append(event)
        self._listener(event)

    async def _open_budget(self, task: Task) -> None:
        self._budget.max_cost, self._budget.max_tokens = task.limits.max_cost, task.limits.max_total_tokens
        for model in (self._actor.model, self._helper.model, *getattr(task.strategy, "models", ())):
            await prices.load(model.info)
            if task.limits.max_cost is not None:
                require_price(model)

    async def _attempts(self, task: Task, turn: PastTurn) -> Result:
        crew, conversation, timeline = self._crew, self._session.conversation, self._session.timeline

        images = await asyncio.to_thread(load_images, task.images) if task.images else ()
        if len(images) < len(task.images) or (images and not self._actor.model.info.vision):
            self._emit(
                Notice("The model is not shown every image: it cannot see, or they are unreadable or over four.")
            )
        learner, timeout = self._learner_of(turn), task.limits.step_timeout
        briefer = Briefer(crew, task, images, conversation, learner, self._emit)
        briefer.introduce(self._actor.model)
        actions = Actions(conversation, crew.executor, timeline.acting, learner, crew.approve, timeout, self._emit)
        withdraws = Coach(briefer).withdraws
        steps = StepLoop(
            conversation, self._actor, self._helper, actions, task.answers, task.limits, withdraws, self._emit
        )
        stage = Stage(
            steps, timeline, turn.start, task.verifiers, partial(verify_all, task.verifiers), briefer.introduce
        )
        protection = Protection(task.protect, timeline.files, turn.start.files)
        return await AttemptLoop(stage, task.strategy, task.attempts, protection, briefer.set_task).run(task.text)

    async def _learn(self, turn: PastTurn, attempt: int, answer: str, verdict: Verdict) -> None:
        await self._learner_of(turn).settle(attempt, verdict)
        work = self._work(turn, answer, verdict.outcome == "verified")
        failing = await count_uses(self._crew.library, work.earlier, turn.steps, verdict, self._emit)
        if verdict.outcome != "failed":
            await self._saver().save(replace(work, failing=failing))

    def _finish(self, turn: PastTurn, response: Response) -> None:
        session, files = self._session, self._session.timeline.files
        if response.status in ("error", "limit"):
            session.conversation.tell(f"[The turn was stopped. {response.reason}]")
        if changed := for_people(files.changes(turn.start.files)):
            self._emit(FilesChanged(changed))
        if files.problem:
            self._emit(Notice(f"Changes to files are not tracked, and cannot be undone: {files.problem}."))
        if session.problem:
            self._emit(Notice(session.problem))
        self._emit(TurnFinished(tally(replace(response, session=session.id), self._happened)))

    def _learner_of(self, turn: PastTurn) -> Learner:
        crew, loop = self._crew, asyncio.get_running_loop()
        memory = crew.memory if isinstance(crew.memory, Memory) else None
        if crew.memory is True:
            memory = Memory(crew.executor.workspace.memory, lambda text: _soon(loop, self._emit, Notice(text)))
        reflector = Reflector(self._helper) if crew.reflect else None
        return Learner(turn.task, self._session.id, memory, reflector, self._emit, turn.learning)

    def _last_turn(self) -> tuple[PastTurn, Response]:
        turns = self._session.state.turns
        if not (turns and turns[-1].response):
            raise InputError("There is no finished turn yet.")
        return turns[-1], turns[-1].response

    def _note_skills(self, turn: PastTurn) -> None:
        assert turn.response
        saved = tally(turn.response, self._happened).skills_saved
        turn.response = replace(turn.response, skills_saved=(*turn.response.skills_saved, *saved))

    def _saver(self) -> Saver:
        return Saver(self._crew.library, self._crew.executor, self._helper, self._emit)

    def _work(self, turn: PastTurn, answer: str, verified: bool) -> Work:
        earlier = tuple(step for past in self._session.state.turns[:-1] for step in past.steps)
        files = self._session.timeline.files
        return Work(turn.task, answer, self._session.id, earlier, tuple(turn.steps), verified, files, turn.start.files)


def _attempt_of(turn: PastTurn) -> int:
    return turn.steps[-1].attempt if turn.steps else 1


def _soon(loop: asyncio.AbstractEventLoop, emit: Emit, event: Event) -> None:
    loop.call_soon_threadsafe(emit, event)
