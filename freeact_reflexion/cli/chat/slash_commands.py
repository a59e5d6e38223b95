"""What the chat does with a message, and with each /command."""

import asyncio
import contextlib
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from ...agent import CodeActAgent
from ...app.patch_file import PatchFile, omissions, patch_of
from ...checkpoints.diffs import MAX_DIFF
from ...common.text import one_line, paragraphs, shorten
from ...errors import InputError
from ...events import Event, RuleKept, SkillSaved, Steered
from ...models.base import Model
from ...run_options import RunOptions
from ...sandbox import jobs
from ...sessions.export.formats import export_report, export_session
from ...sessions.log import SessionLog
from ...skills.library import Library
from ...storage.workspace import several
from ...verification.verifiers import asking
from ..terminal.render import Renderer, show_turn, spending
from .attachments import attach
from .memory_commands import MemoryCommands, Question
from .run_command import run_command

Steering = Callable[[Callable[[str], bool]], contextlib.AbstractContextManager[None]]

_BINARY_DATA = re.compile(r"^literal \d+\n(?:.+\n)+\nliteral \d+\n(?:.+\n)+\n", re.MULTILINE)


class Commands(MemoryCommands):
    """Each command in `loop.COMMANDS` is the method of that name, called with the rest of the line.

    Inside the block that `steering` gives, typed lines are passed to its argument.
    """

    def __init__(
        self,
        agent: CodeActAgent,
        options: RunOptions,
        renderer: Renderer,
        load: Callable[[str], Model],
        ask: Question | None,
    ) -> None:
        super().__init__(agent, renderer, ask)
        self.agent = agent
        self.workdir = agent.executor.spec.workdir or Path.cwd()
        self.steering: Steering = lambda send: contextlib.nullcontext()
        self._options = options
        self._may_go_on = False
        if ask:
            self._options = options | {"check": asking(options.get("check"), partial(self._go_on, ask))}
        self._load = load
        self._images: dict[str, list[Path]] = {}
        self._complaints: dict[str, str] = {}
        self._added: dict[str, list[str]] = {}
        self._library = Library.of(agent.executor.spec, agent.executor.workspace)

    @property
    def has_session(self) -> bool:
        return SessionLog(self.agent.executor.workspace, self.agent.session).path.exists()

    async def send(self, message: str) -> None:
        text, images, remarks = await asyncio.to_thread(attach, message, [self.workdir, Path.cwd()])
        images = self._images[text.strip()] = [*several(self._options.get("images") or ()), *images]
        for remark in remarks:
            self._screen.quiet(remark)
        await self._take_turn(text, images)
        self._offer_remember(text)

    async def undo(self, rest: str) -> None:
        self._render(await self.agent.undo())

    async def redo(self, rest: str) -> None:
        self._render(await self.agent.redo())

    async def retry(self, hint: str) -> None:
        tasks = await self.agent.tasks()
        if not tasks:
            raise InputError("There is no turn to retry.")
        await self.undo("")
        task = paragraphs(tasks[-1], *self._added.pop(tasks[-1], ()), self._complaints.pop(tasks[-1], ""), hint)
        images = self._images[task] = self._images.get(tasks[-1], [])
        await self._take_turn(task, images)

    async def good(self, rest: str) -> None:
        self._screen.busy("confirming")
        await self._show_saving(await self.agent.accept())
        self._screen.quiet("Noted: that was right.", "green")

    async def bad(self, why: str) -> None:
        self._screen.busy("reflecting")
        self._show(events := await self.agent.correct(why, teach=False))
        # An undo takes the correction out of the conversation, and a retry must not depend on recalling it.
        self._complaints[(await self.agent.tasks())[-1]] = why
        await self._settle_rules(events)
        is_kept = not (why and self.agent.memory) or any(isinstance(event, RuleKept) for event in events)
        hint = "" if is_kept else " If that should always hold, say it with /remember."
        self._screen.quiet(f"Noted. /retry tries again from before that turn.{hint}")

    async def save(self, name: str) -> None:
        self._screen.busy("trying it in a fresh kernel")
        await self._show_saving(await self.agent.save_skill(name or None))

    async def skills(self, rest: str) -> None:
        skills = (await asyncio.to_thread(self._library.skills)).values()
        self._list(
            (f"{s.name} ({s.status}): {one_line(s.description, 100)} {s.review}".strip() for s in skills),
            "No skills yet.",
        )

    async def vars(self, rest: str) -> None:
        executor = self.agent.executor
        variables = await jobs.variables(executor)
        self._list((executor.mask(f"{name}: {text}") for name, text in variables.items()), "No variables.")

    async def diff(self, rest: str) -> None:
        whole_session = rest.partition(" ")[0] == "--all"
        name = rest.removeprefix("--all").strip() if whole_session else rest
        if name.startswith("-"):
            raise InputError("/diff takes --all, and then the name of a file.")
        file = PatchFile(name) if name else None
        patch = await patch_of(self.agent, whole_session)
        text = self.agent.executor.mask(patch.content.decode(errors="replace"))
        if file:
            self._screen.quiet(file.write(patch))
        elif not text:
            what = "This session" if whole_session else "The last turn"
            self._screen.quiet(f"{what} changed no files, or only ones that a patch leaves out.")
        elif self._screen.console.is_terminal:
            self._screen.code(shorten(_BINARY_DATA.sub("[binary data]\n", text).rstrip("\n"), MAX_DIFF), "diff")
            self._screen.quiet(f"/diff {'--all ' * whole_session}FILE writes this as a patch for `git apply`.")
        else:
            self._screen.plain(text)
        for line in omissions(patch):
            self._screen.quiet(line, "yellow")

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

    async def report(self, name: str) -> None:
        if not self.has_session:
            raise InputError("There is nothing to report yet.")
        self._list(await asyncio.to_thread(export_report, self._library.workspace, self.agent.session, name), "")

    async def export(self, name: str) -> None:
        if "--report" in name.split():
            await self.report(name.replace("--report", "", 1).strip())
            return
        if not self.has_session:
            raise InputError("There is nothing to export yet.")
        target = Path(name or f"session-{self.agent.session}.ipynb").expanduser()
        await asyncio.to_thread(export_session, self._library, self.agent.session, target)
        self._screen.quiet(f"Wrote {target}.")

    async def clear(self, rest: str) -> None:
        await self.agent.clear()
        self._screen.quiet("This is a new session, with no variables. Files, lessons and skills are kept.")

    async def _go_on(self, ask: Question, question: str) -> bool:
        """One yes holds for the rest of the chat."""
        self._may_go_on = self._may_go_on or await ask(question)
        return self._may_go_on

    async def _take_turn(self, task: str, images: list[Path]) -> None:
        turn = self.agent.run(task, **self._options | {"images": images})
        added = self._added[task.strip()] = []

        def steer(text: str) -> bool:
            try:
                turn.send(text)
            except InputError:
                return False
            added.append(text)
            return True

        def show(event: Event) -> None:
            if isinstance(event, Steered):  # The renderer would break off the reply that is streaming.
                self._screen.line(f"> {event.text}", "bold")
            else:
                self._render(event)

        with self.steering(steer):
            await show_turn(turn, show)
        await self._settle_rules([event async for event in turn.stream()])

    async def _settle_rules(self, events: Iterable[Event]) -> None:
        for kept in {event.rule.id: event for event in events if isinstance(event, RuleKept)}.values():
            await self.settle(kept)

    def _show(self, events: Iterable[Event]) -> None:
        for event in events:
            self._render(event)

    async def _show_saving(self, events: list[Event]) -> None:
        self._show(events)
        for name in (event.name for event in events if isinstance(event, SkillSaved) and event.version == 1):
            skill = await asyncio.to_thread(self._library.get, name)
            command = await asyncio.to_thread(run_command, skill, self.agent.executor.workspace, self.workdir)
            self._screen.quiet(f"To run it by itself: {command}")

    def _list(self, lines: Iterable[str], empty: str) -> None:
        for line in list(lines) or [empty]:
            self._screen.quiet(line, "")
