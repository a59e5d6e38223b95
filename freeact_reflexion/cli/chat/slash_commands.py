"""What the chat does with a message, and with each /command."""

import asyncio
from collections.abc import Callable, Iterable
from pathlib import Path

from ...agent import CodeActAgent
from ...common.text import one_line, paragraphs
from ...errors import InputError
from ...events import Event
from ...memory.store import Memory
from ...models.base import Model
from ...run_options import RunOptions
from ...sandbox import jobs
from ...sessions.export.formats import export_session
from ...sessions.log import SessionLog
from ...skills.library import Library
from ...storage.workspace import several
from ..terminal.render import Renderer, show_turn, spending
from .attachments import attach


class Commands:
    """Each command in `loop.COMMANDS` is the method of that name, called with the rest of the line."""

    def __init__(self, agent: CodeActAgent, options: RunOptions, renderer: Renderer, load: Callable[[str], Model]):
        self.agent = agent
        self.workdir = agent.executor.spec.workdir or Path.cwd()
        self._options = options
        self._render = renderer
        self._screen = renderer.screen
        self._load = load
        self._images: dict[str, list[Path]] = {}
        self._complaints: dict[str, str] = {}
        self._library = Library.of(agent.executor.spec, agent.executor.workspace)

    @property
    def _memory(self) -> Memory:
        if (memory := self.agent.memory) is None:
            raise InputError("Memory is switched off. Start without --no-memory to keep lessons.")
        return memory

    @property
    def has_session(self) -> bool:
        return SessionLog(self.agent.executor.workspace, self.agent.session).path.exists()

    async def send(self, message: str) -> None:
        text, images, remarks = await asyncio.to_thread(attach, message, [self.workdir, Path.cwd()])
        images = self._images[text.strip()] = [*several(self._options.get("images") or ()), *images]
        for remark in remarks:
            self._screen.quiet(remark)
        await show_turn(self.agent.run(text, **self._options | {"images": images}), self._render)

    async def undo(self, rest: str) -> None:
        self._render(await self.agent.undo())

    async def redo(self, rest: str) -> None:
        self._render(await self.agent.redo())

    async def retry(self, hint: str) -> None:
        tasks = await self.agent.tasks()
        if not tasks:
            raise InputError("There is no turn to retry.")
        await self.undo("")
        task = paragraphs(tasks[-1], self._complaints.pop(tasks[-1], ""), hint)
        images = self._images[task] = self._images.get(tasks[-1], [])
        await show_turn(self.agent.run(task, **self._options | {"images": images}), self._render)

    async def good(self, rest: str) -> None:
        self._screen.busy("confirming")
        self._show(await self.agent.accept())
        self._screen.quiet("Noted: that was right.", "green")

    async def bad(self, why: str) -> None:
        self._screen.busy("reflecting")
        self._show(await self.agent.correct(why))
        # An undo takes the correction out of the conversation, and a retry must not depend on recalling it.
        self._complaints[(await self.agent.tasks())[-1]] = why
        self._screen.quiet("Noted. /retry tries again from before that turn.")

    async def save(self, name: str) -> None:
        self._screen.busy("trying it in a fresh kernel")
        self._show(await self.agent.save_skill(name or None))

    async def skills(self, rest: str) -> None:
        skills = (await asyncio.to_thread(self._library.skills)).values()
        self._list((f"{s.name} ({s.status}): {one_line(s.description, 100)}" for s in skills), "No skills yet.")

    async def lessons(self, rest: str) -> None:
        lessons = await asyncio.to_thread(self._memory.lessons)
        self._list((f"{lesson.id} ({lesson.status}): {lesson.text}" for lesson in lessons), "No lessons yet.")

    async def remember(self, text: str) -> None:
        if not text:
            raise InputError("Say what to remember: /remember TEXT")
        lesson = await asyncio.to_thread(self._memory.teach, self.agent.executor.mask(text))
        self._screen.quiet(f"Added lesson {lesson.id}.")

    async def vars(self, rest: str) -> None:
        executor = self.agent.executor
        variables = await jobs.variables(executor)
        self._list((executor.mask(f"{name}: {text}") for name, text in variables.items()), "No variables.")

    async def diff(self, rest: str) -> None:
        if text := await self.agent.diff():
            self._screen.code(text, "diff")
        else:
            self._screen.quiet("The last turn changed no files.")

    async def model(self, name: str) -> None:
        if name:
            model = self._load(name)
            if prepare := getattr(model, "prepare", None):
                await prepare()
            self.agent.model = model
        self._screen.quiet(f"The model is {self.agent.model.info.name}.")

    async def cost(self, rest: str) -> None:
        await self.agent.tasks()  # A resumed session is read on first use.
        self._screen.quiet(f"This session: {spending(self.agent.usage)}.")

    async def export(self, name: str) -> None:
        if not self.has_session:
            raise InputError("There is nothing to export yet.")
        target = Path(name or f"session-{self.agent.session}.ipynb").expanduser()
        await asyncio.to_thread(export_session, self._library, self.agent.session, target)
        self._screen.quiet(f"Wrote {target}.")

    async def clear(self, rest: str) -> None:
        await self.agent.clear()
        self._screen.quiet("This is a new session, with no variables. Files, lessons and skills are kept.")

    def _show(self, events: Iterable[Event]) -> None:
        for event in events:
            self._render(event)

    def _list(self, lines: Iterable[str], empty: str) -> None:
        for line in list(lines) or [empty]:
            self._screen.quiet(line, "")
