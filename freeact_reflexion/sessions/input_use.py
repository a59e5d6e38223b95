"""Keeps work on a turn's inputs from becoming a skill. Run later, that skill would not have them."""

from collections.abc import Callable, Sequence

from ..core.context import RunContext
from ..core.results import AttemptResult
from ..errors import InputError
from ..events import Response
from ..skills.extraction.statements import of_steps
from ..skills.hook import SkillsHook
from ..skills.library import Library
from .state import PastTurn


class SkillsWithoutInputsHook(SkillsHook):
    """The hook for skills, in a session that has had inputs. `turns` end with the running one."""

    def __init__(self, library: Library, turns: Sequence[PastTurn], taught: Callable[[], tuple[str, ...]]) -> None:
        super().__init__(library, turns[-1], turns[:-1], taught)
        self._turns = tuple(turns)

    async def on_verdict(self, ctx: RunContext, result: AttemptResult) -> None:
        if result.verdict.outcome == "failed" or not input_behind(self._turns):
            await super().on_verdict(ctx, result)

    async def save_on_request(self, ctx: RunContext, response: Response, name: str | None) -> None:
        if used := input_behind(self._turns):
            raise InputError(
                f"No skill was saved: the work uses the input {used}, which a skill would not have. "
                "Put that data into a file in the working folder, and have the job done on the file."
            )
        await super().save_on_request(ctx, response, name)


def input_behind(turns: Sequence[PastTurn]) -> str:
    """An input that the last turn with any code has read, directly or through other variables. Empty if none."""
    source_of: dict[str, str] = {}
    used = ""
    for turn in turns:
        source_of |= {name: name for name in turn.inputs}
        used = "" if turn.steps else used
        for statement in of_steps(turn.steps):
            sources = sorted(source_of[name] for name in statement.reads | statement.alters if name in source_of)
            if sources:
                used = sources[0]
                source_of |= dict.fromkeys(statement.binds | statement.alters, used)
            else:
                source_of = {name: source for name, source in source_of.items() if name not in statement.binds}
    return used
