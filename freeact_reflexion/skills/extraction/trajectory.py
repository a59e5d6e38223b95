"""A session's standing turns, as the saving of skills needs them."""

from dataclasses import dataclass
from functools import cached_property

from ...checkpoints.history import FileHistory
from ...events import Step

EARLIER_STEPS = 500


@dataclass(frozen=True)
class TurnWork:
    """`position` is that of the file history when the turn began. A `rejected` turn's verdict is "failed"."""

    id: str
    task: str
    steps: tuple[Step, ...]
    position: int
    answer: str = ""
    rejected: bool = False


@dataclass(frozen=True)
class Trajectory:
    """The last of the `turns` is the one to save. It saw the user's lessons in `taught`.

    `verified_by` is "check", "judge" or "user", and empty if the turn is not verified. The skills in `drifted` met
    inputs that they were not made for.
    """

    session: str
    turns: tuple[TurnWork, ...]
    files: FileHistory
    verified_by: str = ""
    taught: tuple[str, ...] = ()
    drifted: frozenset[str] = frozenset()

    @property
    def turn(self) -> TurnWork:
        return self.turns[-1]

    @property
    def verified(self) -> bool:
        return bool(self.verified_by)

    @property
    def id(self) -> str:
        """Marks what the last turn stored, so that a verdict on that turn, or an undo, finds it again."""
        return self.turn.id

    @cached_property
    def _numbered(self) -> list[tuple[int, Step]]:
        steps = [(number, step) for number, turn in enumerate(self.turns) for step in turn.steps]
        return steps[-EARLIER_STEPS - len(self.turn.steps) :]

    @cached_property
    def steps(self) -> list[Step]:
        return [step for _, step in self._numbered]

    def turn_of(self, step: int) -> int:
        return self._numbered[step][0]

    def changed_in(self, turn: int) -> set[str]:
        """The paths that one turn changed."""
        since = self.files.changes(self.turns[turn].position)
        later = self.files.changes(self.turns[turn + 1].position) if turn + 1 < len(self.turns) else {}
        return {path for path, (before, _) in since.items() if path not in later or later[path][0] != before}
