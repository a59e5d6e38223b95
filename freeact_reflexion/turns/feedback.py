"""What the user can say about the last turn."""

from ..errors import InputError
from ..events import Response, TurnJudged, Verdict
from ..sessions.state import PastTurn
from .crew import Shift


async def accept(shift: Shift) -> None:
    turn, response = _last_turn(shift)
    if not response.text:
        raise InputError("The last turn gave no answer, so there is nothing to confirm.")
    verdict = Verdict("verified", "The user accepted it.", by="user")
    shift.emit(TurnJudged(verdict))
    await shift.learner_of(turn).settle(_attempt_of(turn), verdict)
    await shift.saver.judge(response.skills_saved, right=True)
    if not response.skills_saved:
        await shift.saver.save(shift.work_of(turn, response.text, verified=True))


async def correct(shift: Shift, why: str) -> None:
    turn, response = _last_turn(shift)
    why = shift.crew.executor.mask(why)
    shift.emit(TurnJudged(Verdict("failed", why, by="user")))
    shift.session.conversation.tell(f"That was wrong. {why}".strip())
    await shift.saver.judge(response.skills_saved, right=False)
    await shift.learner_of(turn).correct(_attempt_of(turn), turn.steps, response.text, why)


async def save_skill(shift: Shift, name: str | None) -> None:
    turn, response = _last_turn(shift)
    await shift.saver.save(shift.work_of(turn, response.text, response.status == "verified"), name, asked=True)


def _last_turn(shift: Shift) -> tuple[PastTurn, Response]:
    turns = shift.session.state.turns
    if not (turns and turns[-1].response):
        raise InputError("There is no finished turn yet.")
    return turns[-1], turns[-1].response


def _attempt_of(turn: PastTurn) -> int:
    return turn.steps[-1].attempt if turn.steps else 1
