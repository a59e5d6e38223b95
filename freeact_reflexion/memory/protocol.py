"""What reflection needs of a store of lessons. `Memory` is the one that comes with the package."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Protocol

from ..events import Failure, Lesson


@dataclass(frozen=True)
class Episode:
    """Where a lesson came from."""

    task: str
    session: str = ""
    attempt: int = 0
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))


@dataclass(frozen=True)
class Record:
    """A lesson with all that is stored about it. `signature` identifies its error."""

    lesson: Lesson
    signature: str = ""
    episodes: tuple[Episode, ...] = ()


class LessonStore(Protocol):
    """Its methods block, and are called from worker threads."""

    def teach(self, text: str, episode: Episode | None = None) -> Lesson: ...

    def note(self, text: str, episode: Episode, failure: Failure | None = None) -> Lesson: ...

    def recall(self, task: str, limit: int = 3) -> list[Lesson]: ...

    def recall_for_error(self, failure: Failure, limit: int = 2) -> tuple[list[Lesson], list[Lesson]]: ...

    def records(self, lesson_id: int | None = None) -> list[Record]: ...

    def confirm(self, lesson_id: int, fix: str) -> Lesson | None: ...

    def count_use(self, lesson_id: int, helped: bool) -> None: ...
