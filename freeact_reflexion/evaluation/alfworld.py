"""ALFWorld. The game is a host tool, and an answer is the commands that were played."""

import asyncio
import importlib
import importlib.util
import threading
from pathlib import Path

from ..common.optional import needs_install
from ..errors import InputError
from ..events import Verdict
from ..prompts import prompt
from ..verification.attempt import Attempt
from ..verification.strategies import ResetStrategy
from .parts import Case, Problem, Score, Setup, Solution
from .solvers import fresh_agent, run_task

MAX_COMMANDS = 50
_engine = threading.Lock()  # Its parser is shared by the whole process.


def games(path: Path | None) -> list[Case]:
    if not importlib.util.find_spec("alfworld"):
        raise InputError(needs_install("ALFWorld", "alfworld"))
    files = sorted(path.absolute().rglob("game.tw-pddl")) if path else []
    if not files:
        raise InputError("Give path= or --path a folder of game.tw-pddl files. `alfworld-download` fetches them.")
    return [Case(Problem("/".join(file.parts[-3:-1]), "Win the game.", {"game": str(file)}), True) for file in files]


class Game:
    """Its methods block."""

    def __init__(self, file: str) -> None:
        with _engine:
            textworld = importlib.import_module("textworld")
            names = importlib.import_module("alfworld.agents.environment.alfred_tw_env").AlfredDemangler()
            self._game = textworld.start(file, textworld.EnvInfos(won=True), wrappers=[names])
        self.reset()

    def reset(self) -> None:
        with _engine:
            self.opening = str(self._game.reset().feedback).partition("\n\n")[2]
        self.commands: list[str] = []
        self.won = False

    def act(self, command: str) -> str:
        """Play one command, and return what you see."""
        if self.won or len(self.commands) == MAX_COMMANDS:
            return "You have won." if self.won else "You have no moves left."
        self.commands.append(" ".join(command.split())[:200])
        with _engine:
            state = self._game.step(self.commands[-1])[0]
        self.won = bool(state["won"])
        return f"{state.feedback}{' You have won.' * self.won}"


class Restart(ResetStrategy):
    def __init__(self, game: Game, reflects: bool) -> None:
        self.game = game
        self.reflects = reflects
        self.played: list[str] = []

    async def verify(self, attempt: Attempt) -> Verdict:
        return Verdict("verified", by="check") if self.game.won else Verdict("failed", "The game is not won.")

    async def reset(self, attempt: Attempt) -> None:
        self.played.append("\n".join(self.game.commands))
        await attempt.restore()
        await asyncio.to_thread(self.game.reset)

    async def message_on_reset(self, attempt: Attempt) -> str:
        return await super().message_on_reset(attempt) if self.reflects else ""


async def solve(problem: Problem, setup: Setup) -> Solution:
    game = await asyncio.to_thread(Game, problem.details["game"])
    strategy = Restart(game, setup.strategy == "reflexion")
    async with fresh_agent(setup, [game.act]) as agent:
        events, _ = await run_task(agent, f"{prompt('alfworld')}\n\n{game.opening}", setup, strategy=strategy)
    return Solution([*strategy.played, "\n".join(game.commands)], None, events)


async def replay(case: Case, answer: str, setup: Setup) -> Score:
    game = await asyncio.to_thread(Game, case.problem.details["game"])
    seen = [await asyncio.to_thread(game.act, command) for command in answer.splitlines()]
    return Score(game.won, "".join(seen[-1:]))
