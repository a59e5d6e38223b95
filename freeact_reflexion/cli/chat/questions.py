"""The chat's questions: whether to run something or let it go on, to keep a rule, or to accept an answer."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from prompt_toolkit.patch_stdout import patch_stdout

from ...common.decisions import Decision, Opinion, Proposal
from ...events import Lesson, Verdict
from ..terminal.render import Renderer
from ..terminal.rule_lines import reach_of
from .keyboard import Interrupted, Keyboard

if TYPE_CHECKING:
    from ...verification.attempt import Attempt


@dataclass(frozen=True)
class Asker(Opinion):
    """Called with an attempt, it asks whether the answer is right."""

    keyboard: Keyboard
    renderer: Renderer
    interrupt: Callable[[], None]

    async def approve(self, proposal: Proposal) -> Decision:
        await self._make_room()
        self.renderer.screen.code(proposal.code)
        what = "Run this" if proposal.kind == "action" else "Allow this call on the host"
        word, rest = await self._choice(f"{what}? y(es), e(dit), n(o) [reason]: ", "yes", "edit", "no")
        if word == "edit":
            try:
                code = await self.keyboard.edit(proposal.code)
            except (Interrupted, EOFError):
                return await self.approve(proposal)
        else:
            code = proposal.code
        self.renderer.shown_code = code if word != "no" else ""
        return Decision(word != "no" and bool(code.strip()), code, rest)

    async def __call__(self, attempt: "Attempt") -> Verdict:
        await self._make_room()
        word, why = await self._choice("Is that right? y(es), n(o) [why]: ", "yes", "no")
        if word == "yes":
            return Verdict("verified", "The user accepted it.", by="user")
        return Verdict("failed", f"The user says that it is wrong. {why}".strip(), by="user")

    async def confirm_rule(self, rule: Lesson, replaces: Lesson | None) -> bool:
        await self._make_room()
        instead = f"\nIt would replace {replaces.id}: {replaces.text}" if replaces else ""
        self.renderer.screen.quiet(f"The model proposes a rule for {reach_of(rule)}: {rule.text}{instead}", "yellow")
        return await self.agrees("Keep it?")

    async def confirm_cost(self, estimate: str) -> bool:
        await self._make_room()
        self.renderer.screen.quiet(estimate, "yellow")
        return await self.agrees("Go on?")

    async def may_go_on(self, seconds: float) -> bool:
        """The action runs on while this asks, so its output is printed above the question."""
        screen = self.renderer.screen
        await self._make_room()
        # The passing line would be drawn over the question.
        was_interactive, screen.console.is_interactive = screen.console.is_interactive, False
        try:
            with patch_stdout(raw=True):
                question = f"The action is still running after {seconds:g} s. Let it go on? y(es), n(o): "
                return (await self._choice(question, "yes", "no"))[0] == "yes"
        finally:
            screen.console.is_interactive = was_interactive
            screen.busy("running")

    async def agrees(self, question: str) -> bool:
        await self._make_room()
        return (await self._choice(f"{question} y(es), n(o): ", "yes", "no"))[0] == "yes"

    async def _make_room(self) -> None:
        await asyncio.sleep(0.01)  # Let the events so far be shown.
        self.renderer.flush()
        self.renderer.screen.pause()

    async def _choice(self, question: str, *choices: str) -> tuple[str, str]:
        """Only a whole word or its first letter counts, and only a no may be followed by more."""
        while True:
            try:
                first, _, rest = (await self.keyboard.answer(question)).partition(" ")
            except (Interrupted, EOFError):
                self.interrupt()
                await asyncio.Event().wait()
            for choice in choices:
                if first.lower().rstrip(",:.") in (choice, choice[0]) and (choice == "no" or not rest):
                    return choice, rest.strip()
