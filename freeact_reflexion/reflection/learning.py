"""What one turn has seen of lessons and failures. It is kept, since the user's verdict may come later."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ..events import (
    ActionFinished,
    AttemptFinished,
    Event,
    Lesson,
    LessonsRecalled,
    Reflected,
    RuleKept,
    RulesShown,
    Step,
)
from ..memory.protocol import Episode


@dataclass
class ShownLesson:
    """A lesson that the model has seen in this turn.

    `position` is how many steps had run by then. It was `recalled` from memory, or else written in this turn,
    during `attempt`. `failed` is the step whose error it was shown for.
    """

    lesson: Lesson
    position: int
    recalled: bool
    failed: Step | None = None
    attempt: int = 0


@dataclass
class Learning:
    """`rules` are the ids of those that the turn followed. `correction` is set once the user has rejected it."""

    steps: list[Step] = field(default_factory=list)
    attempt: int = 1
    shown: dict[int, ShownLesson] = field(default_factory=dict)
    errors_seen: set[str] = field(default_factory=set)
    errors_critiqued: set[str] = field(default_factory=set)
    critiques: list[str] = field(default_factory=list)
    rules: set[int] = field(default_factory=set)
    correction: Episode | None = None

    @classmethod
    def replayed(cls, events: Iterable[Event]) -> "Learning":
        """Rebuild it from the events of a turn in an earlier process."""
        learning, failed = cls(), None
        for event in events:
            if isinstance(event, ActionFinished):
                learning.steps.append(event.step)
                failed = event.step if event.step.result.failure else None
            elif isinstance(event, AttemptFinished):
                learning.attempt, failed = event.number, None
            elif isinstance(event, LessonsRecalled):
                for lesson in event.lessons:
                    learning.note_shown(lesson, recalled=True, failed=failed, attempt=learning.attempt)
            elif isinstance(event, Reflected) and event.lesson:
                learning.note_shown(event.lesson, recalled=False, failed=failed, attempt=learning.attempt)
            elif isinstance(event, RulesShown | RuleKept):
                learning.note_rules(event)
        return learning

    def note_rules(self, event: RulesShown | RuleKept) -> None:
        if isinstance(event, RulesShown):
            self.rules.update(event.ids)
            return
        self.rules.add(event.rule.id)
        if event.replaced:
            self.rules.discard(event.replaced.id)
            self.shown.pop(event.replaced.id, None)

    def followed(self) -> set[int]:
        """The ids of the rules and taught lessons that the model had in this turn."""
        return self.rules | {shown.lesson.id for shown in self.shown.values() if shown.lesson.status == "taught"}

    def note_shown(self, lesson: Lesson, recalled: bool, failed: Step | None, attempt: int = 0) -> None:
        shown = self.shown.setdefault(lesson.id, ShownLesson(lesson, len(self.steps), recalled, attempt=attempt))
        shown.failed = shown.failed or failed

    def taught(self) -> tuple[str, ...]:
        """What the user has taught that the model saw in this turn."""
        return tuple(shown.lesson.text for shown in self.shown.values() if shown.lesson.status == "taught")
