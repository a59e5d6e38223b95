"""What the acting model is told before an attempt: its system prompt, its task, and what memory has on that."""

import asyncio
from dataclasses import dataclass, field

from ..common.text import fenced, paragraphs
from ..events import Emit, Lesson
from ..models.base import Image, Message, ModelInfo
from ..prompts import prompt
from ..reflection.learner import Learner
from ..reflection.showing import files_note, lesson_notes
from ..sandbox.executor import Executor
from ..skills.library import Library
from ..skills.offering import Offer, offer, written_out
from ..skills.skill import Skill
from .conversation import Conversation, History

# Told to be brief, a small model drops its code fences. Shown a brief exchange, it writes half as much.
_EXAMPLE = (
    Message("user", "How many words are in notes.txt?"),
    Message("assistant", fenced("with open('notes.txt') as file:\n    words = file.read().split()\nprint(len(words))")),
    Message("user", "Output:\n412"),
    Message("assistant", "There are 412 words in notes.txt."),
)


@dataclass(frozen=True)
class Brief:
    """What the caller has to say to the model."""

    task: str
    images: tuple[Image, ...]
    answer_format: str
    skill_sources: str
    system_extension: str


@dataclass
class Briefer:
    brief: Brief
    conversation: Conversation
    executor: Executor
    library: Library
    learner: Learner
    emit: Emit
    info: ModelInfo = field(init=False)
    called_skill: Skill | None = None
    _before: History = field(default_factory=History)
    _lessons: list[Lesson] | None = None

    async def set_task(self, actor: ModelInfo, message: str) -> None:
        """`message` is what the strategy has to say about the last attempt."""
        self.info = actor
        self.conversation.system = _system_prompt(actor, self.executor, self.brief)
        self.conversation.opening = _EXAMPLE if actor.small and actor.actions == "fenced" else ()
        self._before, skills = self.conversation.history, Offer()
        if not (self.info.small and message):  # It would only repeat a skill's call that has just failed.
            skills = await offer(self.library, self.brief.task, self._before.messages, self.info, self.emit)
        self.called_skill = skills.skill
        await self._begin(message, skills)

    async def withdraw_skill(self) -> None:
        """Set the task again, with the skill's code to adapt in place of a call to copy."""
        assert self.called_skill
        skills, self.called_skill = await asyncio.to_thread(written_out, self.called_skill), None
        self.conversation.history = self._before
        await self._begin("", skills)

    async def _begin(self, message: str, skills: Offer) -> None:
        brief = self.brief
        if self._lessons is None:
            self._lessons = await self.learner.recall()
        lessons = self._lessons
        has_gone_wrong = lessons and not self.called_skill  # Then the files get a look first.
        files = files_note(await self.executor.about_files(brief.task)) if has_gone_wrong else ""
        if self.info.small and skills.examples:
            lessons = [lesson for lesson in lessons if lesson.status == "taught"]
        if self.info.small and (skill := self.called_skill):  # It would do again what the call has done already.
            lessons = [lesson for lesson in lessons if not skill.heeds(lesson.text)]
        lessons = await self.learner.show(lessons, self.info.small)
        # A model heeds most what it reads last, so that is the task and then what the user taught.
        text = paragraphs(
            skills.notes,
            lesson_notes(lesson for lesson in lessons if lesson.status != "taught"),
            message,
            "" if files in message else files,
            brief.task,
            lesson_notes(lesson for lesson in lessons if lesson.status == "taught"),
            brief.answer_format,
        )
        self.conversation.begin(text, skills.examples, brief.images)


def _system_prompt(info: ModelInfo, executor: Executor, brief: Brief) -> str:
    """It holds nothing that changes with the task, so a provider's cache of it lasts."""
    spec = executor.spec
    mounts = [executor.backend.guest_path(m.path) + " (read-only)" * m.read_only for m in spec.mounts]
    stubs = "\n\n".join(tool.stub() for tool in spec.tools if tool.listed == "prompt")
    parts = [
        prompt("system", how_to_act=prompt(f"act_{info.actions}")),
        prompt("find_skills") if spec.skills and not info.small else "",
        "" if spec.network else "There is no network.",
        f"More of the user's files are at: {', '.join(mounts)}." if mounts else "",
        f"These environment variables are set: {', '.join(spec.env)}." if spec.env else "",
        stubs and f"These functions are already defined in the kernel:\n{fenced(stubs)}",
        brief.skill_sources and f"You can import these modules:\n{brief.skill_sources}",
        brief.system_extension,
    ]
    return paragraphs(*parts)
