"""What reflection and rules need of a store of lessons. `Memory` is the one that comes with the package."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ..common.dates import now
from ..events import Failure, Lesson, Scope


@dataclass(frozen=True)
class Episode:
    """Where a lesson came from."""

    task: str
    session: str = ""
    attempt: int = 0
    time: str = field(default_factory=now)


@dataclass(frozen=True)
class Record:
    """A lesson with all that is stored about it. `signature` identifies its error, and `replaced_by` is an id."""

    lesson: Lesson
    signature: str = ""
    episodes: tuple[Episode, ...] = ()
    replaced_by: int | None = None


@dataclass(frozen=True)
class Credit:
    """What a turn showed of a lesson: whether it `helped`, and the `fix` that confirms it. None says nothing."""

    lesson: int
    helped: bool | None = None
    fix: str | None = None


class LessonStore(Protocol):
    """Its methods block, and are called from worker threads."""

    user_rules: bool

    def teach(
        self,
        text: str,
        episode: Episode | None = None,
        *,
        always: bool = False,
        scope: Scope | None = None,
        replaces: int | None = None,
    ) -> Lesson: ...

    def rules(self) -> list[Lesson]: ...

    def in_force(self, lesson_ids: Collection[int]) -> set[int]: ...

    def replaced(self) -> list[Record]: ...

    def close_to(self, lesson: Lesson) -> list[Lesson]: ...

    def note(self, text: str, episode: Episode, failure: Failure | None = None) -> Lesson: ...

    def recall(self, task: str, limit: int = 3) -> list[Lesson]: ...

    def recall_for_error(self, failure: Failure, limit: int = 2) -> tuple[list[Lesson], list[Lesson]]: ...

    def records(self, lesson_id: int | None = None) -> list[Record]: ...

    def settle(self, turn: str, earned: Sequence[Credit], is_revision: bool) -> list[Lesson]: ...
