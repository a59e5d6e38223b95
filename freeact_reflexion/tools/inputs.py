"""A turn's inputs: the caller's values, which the kernel has as variables in every attempt."""

import keyword
import re
import unicodedata
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any

from ..common.notes import Note, spread_over_notes
from ..common.text import counted, one_line, some_of
from ..core.context import RunContext
from ..core.hooks import Hooks
from ..core.operations import Operation
from ..core.prompt import Prompt
from ..errors import InputError
from ..events import InputsGiven, Restored, Step

MAX_INPUTS = 1_000
LISTED_PARTS = 40
MAX_QUOTED = 80

# IPython writes to these, or needs them.
_KERNELS_OWN = re.compile(r"_+|_i*\d*|_exit_code|_[dio]h|__\w+__|In|Out|get_ipython")


def checked_inputs(given: object, functions: Collection[str]) -> dict[str, object]:
    """`functions` are those that the kernel has already."""
    if not isinstance(given, Mapping):
        raise InputError(f"inputs= takes a dict of names and values, not a {type(given).__name__}.")
    if len(given) > MAX_INPUTS:
        raise InputError(f"A turn can have {MAX_INPUTS:,} inputs. Put several into one dict or list.")
    for name in given:
        is_name = isinstance(name, str) and name.isidentifier() and unicodedata.is_normalized("NFKC", name)
        if not is_name or keyword.iskeyword(name):
            raise InputError(f"The input {name!r} needs a name that a Python variable can have, such as sales_2026.")
        if name in functions or _KERNELS_OWN.fullmatch(name):
            raise InputError(f"The kernel itself uses the name {name}. Give that input another.")
    return dict(given)


@dataclass(frozen=True)
class Inputs:
    given: InputsGiven
    packed: memoryview

    @classmethod
    def of(cls, values: Mapping[str, object]) -> "Inputs":
        """It blocks."""
        from ..sandbox.value_jobs import pack_inputs

        packed = pack_inputs(values)
        return cls(InputsGiven(tuple(values), tuple(map(_describe, values.values()))), packed)


class InputsHook(Hooks):
    """Puts the inputs into the kernel after the turn's checkpoint, so that an undo takes them away.

    A reset and a crash go back to that checkpoint too, so they are put in again after each.
    """

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._resets = 0
        self._remarks: list[Note] = []

    @asynccontextmanager
    async def around_operation(self, ctx: RunContext, operation: Operation) -> AsyncIterator[None]:
        if operation.kind == "turn":
            self._resets = _resets(ctx)
            is_resumed = any(isinstance(event, InputsGiven) for event in ctx.events)
            if not is_resumed:
                given = self._inputs.given
                ctx.emit(replace(given, descriptions=tuple(map(ctx.mask, given.descriptions))))
            await self._put(ctx, only_missing=is_resumed)  # Not every variable can be saved over a restart.
        yield

    async def before_attempt(self, ctx: RunContext, prompt: Prompt) -> Prompt:
        if self._resets != (resets := _resets(ctx)):
            self._resets = resets
            await self._put(ctx)
        given = self._inputs.given
        lines = (f"{name}: {text}" for name, text in zip(given.names, given.descriptions, strict=True))
        text = "\n".join(["The user has put these variables into the kernel for this task.", *lines])
        return replace(prompt, notes=(*prompt.notes, *spread_over_notes("inputs", text), *self._take_remarks()))

    async def after_step(self, ctx: RunContext, step: Step) -> list[Note]:
        if step.result.variables_kept:
            return []
        await self._put(ctx)
        names = some_of(self._inputs.given.names, LISTED_PARTS)
        self._remarks.append(Note("inputs", f"These are again as the user gave them: {names}."))
        return self._take_remarks()

    async def _put(self, ctx: RunContext, only_missing: bool = False) -> None:
        from ..sandbox import value_jobs

        async with ctx.checkpointer.acting():  # This waits for the checkpoint.
            result = await value_jobs.put(ctx.sandbox, self._inputs.packed, only_missing)
        # The next action would otherwise have been told that the kernel had died.
        self._remarks += [Note("kernel", remark.text) for remark in result.remarks if remark.kind == "restart"]

    def _take_remarks(self) -> list[Note]:
        remarks, self._remarks = self._remarks, []
        return remarks


def _resets(ctx: RunContext) -> int:
    return sum(isinstance(event, Restored) and event.kind == "reset" for event in ctx.events)


def _describe(value: Any) -> str:
    """Its type and shape, with the names of columns and keys, but none of its data."""
    kind, library = type(value).__name__, type(value).__module__.partition(".")[0]
    if library == "pandas" and hasattr(value, "columns"):
        columns = [f"{_short(name)} ({dtype})" for name, dtype in value.dtypes.items()]
        names = [_short(name) for name in value.index.names if name is not None]
        index = f", indexed by {some_of(names)}" if names else ""
        return f"pandas DataFrame of shape {value.shape}{index}, with the columns {some_of(columns, LISTED_PARTS)}"
    if getattr(value, "ndim", 0):
        return f"{library} {kind} of shape {value.shape} and dtype {value.dtype}"
    if isinstance(value, dict):
        keys = [f"{_short(key)} ({type(item).__name__})" for key, item in list(value.items())[:LISTED_PARTS]]
        return f"dict of {counted(len(value), 'item')}" + (f", such as {', '.join(keys)}" if keys else "")
    if isinstance(value, list | tuple):
        kinds = sorted({type(item).__name__ for item in value})
        return f"{kind} of {counted(len(value), 'item')}" + (f" ({', '.join(kinds)})" if kinds else "")
    if isinstance(value, str):
        return f"str of {counted(len(value), 'character')}"
    return f"bytes of length {len(value):,}" if isinstance(value, bytes | bytearray) else kind


def _short(name: object) -> str:
    return one_line(repr(name), MAX_QUOTED)
