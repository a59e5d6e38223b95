"""What a session amounts to so far. It is a fold over the records, whether they are new or read back."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from ..checkpoints.checkpointer import Checkpoint
from ..events import (
    ActionFinished,
    ApprovalClosed,
    ApprovalDecided,
    ApprovalRequested,
    AttemptFinished,
    Event,
    FilesChanged,
    InputsGiven,
    ModelCalled,
    OutputChunk,
    Response,
    Restored,
    SkillSaved,
    Steered,
    Step,
    TextChunk,
    ThinkingChunk,
    TurnFinished,
    TurnJudged,
    TurnResumed,
    TurnStarted,
    Usage,
)
from ..models.conversation import History
from ..reflection.learning import Learning
from .records import Checkpointed, Record, Said, Undoing, Waiting

RECENT_TURNS = 100

# A turn that goes on has no use for these, or emits them anew.
_PASSING = (TextChunk, ThinkingChunk, OutputChunk, FilesChanged, TurnStarted, TurnFinished)


@dataclass
class PastTurn:
    """`steps` are those whose effects stand. `end` is set while the turn is undone, or being undone.

    `inputs` names the variables that it was given, and `steering` is what the user sent while it ran.
    """

    id: str
    number: int
    task: str
    start: Checkpoint
    steps: list[Step] = field(default_factory=list)
    response: Response | None = None
    end: Checkpoint | None = None
    learning: Learning = field(default_factory=Learning)
    inputs: tuple[str, ...] = ()
    steering: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class PendingApproval:
    """An open request, with the conversation as it was then."""

    request: ApprovalRequested
    waiting: Waiting
    history: History


class SessionState:
    """If the last undo or redo had problems, `incomplete` maps its kind to the position that it aimed at.

    `typed` is all that the user has typed: tasks, steering, and reasons for verdicts and rejections.
    `pending` holds the last turn's open requests for approval by id, and `last_events` what that turn has emitted.
    """

    def __init__(self, session: str = "") -> None:
        self._session = session
        self.turns_begun = 0
        self.typed: list[str] = []
        self.history = History()
        self.turns: list[PastTurn] = []
        self.undone: list[PastTurn] = []
        self.usage = Usage()
        self.incomplete: dict[str, int] = {}
        self.pending: dict[str, PendingApproval] = {}
        self.last_events: list[Event] = []
        self._waiting: Waiting | None = None
        self._task = ""
        self._all_steps: list[Step] = []

    def replay(self, records: Iterable[Record]) -> list[tuple[PastTurn, list[Event]]]:
        """Apply a log, and return each turn with its events, also those that were undone."""
        turns: list[tuple[PastTurn, list[Event]]] = []
        for record in records:
            self.apply(record)
            if isinstance(record, Checkpointed):
                turns.append((self.turns[-1], []))
            elif turns and isinstance(record, Event):
                turns[-1][1].append(record)
        return turns

    def finished_turns(self) -> tuple[int, ...]:
        """The numbers of the latest turns that stand, less any that a kill cut off."""
        return tuple(turn.number for turn in self.turns[-RECENT_TURNS:] if turn.response)

    def apply(self, record: Record) -> None:
        self.typed += filter(None, [_users_words(record)])
        self._follow_approvals(record)
        match record:
            case Said(keep, messages, task, brief):
                old = self.history
                self.history = History((*old.messages[:keep], *messages), task, old.brief if brief is None else brief)
            case TurnStarted(task):
                self._task, self._all_steps = task, []
                self.turns_begun += 1
            case Checkpointed(files):
                number, start = self.turns_begun, Checkpoint(self.history, files, after=self.finished_turns())
                self.turns.append(PastTurn(turn_id(self._session, number), number, self._task, start))
                self.undone.clear()
                self.incomplete = {}
            case ModelCalled(usage=usage):
                self.usage += usage
            case Restored(kind="redo", problems=problems) if self.undone:
                self.turns.append(turn := self.undone.pop())
                self.incomplete = {"redo": turn.end.files} if problems and turn.end else {}
                turn.end = None
            case Event() | Undoing() if self.turns:
                self._apply_to_turn(self.turns[-1], record)

    def _follow_approvals(self, record: Record) -> None:
        if isinstance(record, Event) and not isinstance(record, _PASSING):
            self.last_events.append(record)
        match record:
            case Waiting():
                self._waiting = record
            case ApprovalRequested(id) if self.turns and self._waiting and self._waiting.id == id:
                self.pending[id] = PendingApproval(record, self._waiting, self.history)
            case ApprovalClosed(id):
                self.pending.pop(id, None)
            case TurnStarted() | Undoing() | TurnJudged():
                self.pending, self.last_events = {}, []

    def _apply_to_turn(self, turn: PastTurn, record: Record) -> None:
        match record:
            case InputsGiven(names):
                turn.inputs = names
            case Steered(text):
                turn.steering.append(text)
            case TurnResumed():
                turn.response = None
            case ActionFinished(step):
                self._all_steps.append(step)
                turn.steps.append(step)
            case Restored(kind="reset"):
                turn.steps = []
            case Restored(kind="best", attempt=number):
                turn.steps = [step for step in self._all_steps if step.attempt == number]
            case TurnFinished(response):
                turn.response = response
            case TurnJudged(verdict) if turn.response:
                turn.response = replace(turn.response, status=verdict.outcome, verdict=verdict)
            case SkillSaved(name) if turn.response:
                turn.response = replace(turn.response, skills_saved=(*turn.response.skills_saved, name))
            case Undoing(files):
                turn.end = Checkpoint(self.history, files, after=self.finished_turns())
                self.incomplete = {}
            case Restored(kind="undo", problems=problems) if turn.end:
                self.undone.append(self.turns.pop())
                self.incomplete = {"undo": turn.start.files} if problems else {}


def turn_id(session: str, number: int) -> str:
    """It is stored with the credit that a turn earns."""
    return f"{session}/{number}"


def _users_words(record: Record) -> str:
    match record:
        case TurnStarted(text) | Steered(text):
            return text
        case TurnJudged(verdict) | AttemptFinished(verdict=verdict) if verdict.by == "user":
            return verdict.evidence
        case ApprovalDecided(reason=reason, by="ApprovalHook"):
            return reason
    return ""


def difference(old: History, new: History) -> Said:
    shared = min(len(old.messages), len(new.messages))
    keep = next((n for n in range(shared) if old.messages[n] is not new.messages[n]), shared)
    return Said(keep, new.messages[keep:], new.task, None if new.brief == old.brief else new.brief)
