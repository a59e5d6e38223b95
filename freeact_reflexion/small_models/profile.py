"""What is done differently for a small model, which copies well and diagnoses badly.

docs/learning.md has the observations behind each entry.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ..common.text import one_line, shorten
from ..core.prompt import Example
from ..events import Lesson
from ..models.base import Model

NEVER_CUT_CHARACTERS = 4_000
SHOWN_CHARACTERS = 1_500


@dataclass(frozen=True)
class Profile:
    """The defaults suit a capable model."""

    # It gets a worked exchange first, less of a long output, and no credit for made-up replies.
    needs_guidance: bool = False
    skills_offered: int = 3
    # After a failed attempt it would only repeat a skill's call, or its own program.
    repeats_what_failed: bool = False
    # It cannot use `search_skills`, and the mention distracts it.
    searches_skills: bool = True
    # It copies whatever it reads, so it sees only lessons that were borne out and fit this task.
    copies_lessons: bool = False
    # Its critiques invent causes, so where there are findings, they are the lesson.
    garbles_findings: bool = False
    # Its rewrites of code as a function are slow, and often forget the parameters.
    rewrites_well: bool = True
    # It is not asked whether there is anything to learn, or whether a complaint states a rule.
    judges_well: bool = True
    # It is not told of `remember` and `search_sessions`.
    uses_memory_functions: bool = True
    # It is not told of `llm`, `llm_map` and `subagent`.
    calls_models: bool = True
    # It gets the user's rules after the task, where it pays most attention.
    heeds_system_prompt: bool = True
    # It is not told of the date, the folder, the check or its steps, since it would copy that too.
    reads_surroundings: bool = True

    def lessons_beside(self, example: Example | None, lessons: Sequence[Lesson]) -> list[Lesson]:
        """The lessons to show with a skill's example. The two together confuse a model that copies."""
        if not (example and self.copies_lessons):
            return list(lessons)
        # It would also apply a second time what the skill's call has done already.
        return [x for x in lessons if x.status == "taught" and one_line(x.text, 1000) not in example.taught]

    def rules_beside(self, example: Example | None, rules: Sequence[Lesson]) -> list[Lesson]:
        """Shown a rule that the skill follows, a model that copies writes the job anew instead of calling it."""
        return [rule for rule in rules if not (example and self.copies_lessons and rule.id in example.rules)]

    def shown_output(self, text: str) -> str:
        """On a CPU it takes minutes to read a long output, and has lost the task by the end."""
        is_too_long = self.needs_guidance and len(text) > NEVER_CUT_CHARACTERS
        return shorten(text, SHOWN_CHARACTERS) if is_too_long else text


CAPABLE = Profile()
SMALL = Profile(
    needs_guidance=True,
    skills_offered=1,
    repeats_what_failed=True,
    searches_skills=False,
    copies_lessons=True,
    garbles_findings=True,
    rewrites_well=False,
    judges_well=False,
    uses_memory_functions=False,
    calls_models=False,
    heeds_system_prompt=False,
    reads_surroundings=False,
)


def profile_of(model: Model) -> Profile:
    return SMALL if model.info.small else CAPABLE
