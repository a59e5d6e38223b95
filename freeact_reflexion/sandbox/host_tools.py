"""Host tools: the embedding program's functions, callable from the kernel."""

import ast
import asyncio
import contextlib
import inspect
import json
import keyword
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from typing import Any, Literal

from ..common.decisions import Decision
from ..common.text import paragraphs, shorten
from ..errors import InputError
from ..events import ToolCalled
from .tool_interface import Interface, interface_of

MAX_RESULT_BYTES = 15 * 2**20
MAX_REPORTED = 2_000

Listing = Literal["prompt", "search", "nowhere"]


class HostTool:
    """`listed` says where the model hears of it. A `harmless` one needs no approval.

    The model is shown the `interface`, which by default is read from the function's annotations. A function that
    is given one checks its own arguments. A function `with_attachments` returns a dict of `value` and
    `attachments`, which the guest turns into one result.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        listed: Listing = "prompt",
        harmless: bool = False,
        *,
        interface: Interface | None = None,
        with_attachments: bool = False,
    ) -> None:
        self.name: str = getattr(function, "__name__", "")
        if not callable(function) or not self.name.isidentifier() or keyword.iskeyword(self.name):
            raise InputError(f"The tool {function!r} has no usable name. Define it with `def`.")
        self.listed = listed
        self.harmless = harmless
        self.doc = inspect.getdoc(function) or ""
        self._function = function
        self._with_attachments = with_attachments
        self._validated: Callable[..., Any] | None = function if interface else None
        try:
            self.interface = interface or interface_of(inspect.signature(function, eval_str=True))
        except Exception as error:
            raise InputError(f"Cannot read the signature of the tool {self.name}: {error}") from error

    def spec(self) -> dict[str, Any]:
        """What the guest needs to make a function that looks like this one."""
        parameters = [
            [p.name, p.kind.name, _annotation(p.annotation), None if p.default is p.empty else repr(p.default)]
            for p in self.interface.signature.parameters.values()
        ]
        return {
            "name": self.name,
            "doc": paragraphs(self.doc, self.interface.remarks, self.interface.definitions),
            "parameters": parameters,
            "returns": _annotation(self.interface.signature.return_annotation),
            "with_attachments": self._with_attachments,
        }

    def stub(self) -> str:
        """How the tool is shown to the model. In the kernel every tool is a plain function."""
        doc = paragraphs(self.doc, self.interface.remarks)
        body = f'"""{doc}"""'.replace("\n", "\n    ") if doc else "..."
        return paragraphs(self.interface.definitions, f"def {self.name}{self.interface.signature}:\n    {body}")

    async def call(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """Check the arguments against the annotations, call, and return a JSON value."""
        call = self._validated = self._validated or await asyncio.to_thread(_validating, self._function)
        from pydantic_core import to_jsonable_python

        if inspect.iscoroutinefunction(self._function):
            value = await call(*args, **kwargs)
        else:
            value = await asyncio.to_thread(call, *args, **kwargs)
        value = to_jsonable_python(await value if inspect.isawaitable(value) else value)
        if len(json.dumps(value)) > MAX_RESULT_BYTES:
            raise ValueError(f"the result is over {MAX_RESULT_BYTES >> 20} MB; pass it as a file")
        return value


class ToolGate:
    """Has each call decided on and reported, while a turn is running.

    Code that a turn left behind can call at any time. So once a turn has had its calls decided on, such calls
    are refused whenever there is nobody to decide.
    """

    def __init__(self, mask: Callable[[str], str]) -> None:
        self._mask = mask
        self._decide: Callable[[str], Awaitable[Decision]] | None = None
        self._report: Callable[[ToolCalled], Awaitable[None]] | None = None
        self._needed_approval = False
        self._one_question = asyncio.Lock()
        self._undecided: set[asyncio.Task[Any]] = set()
        self._waited = 0.0
        self._waiting_since: float | None = None

    @property
    def seconds_waited(self) -> float:
        """For decisions, in all. That time does not count towards an action's timeout."""
        return self._waited + (0 if self._waiting_since is None else time.monotonic() - self._waiting_since)

    @contextlib.contextmanager
    def screening(
        self, decide: Callable[[str], Awaitable[Decision]] | None, report: Callable[[ToolCalled], Awaitable[None]]
    ) -> Iterator[None]:
        """Calls that still wait for a decision at the end of the block are cancelled."""
        self._decide, self._report = decide, report
        self._needed_approval |= decide is not None
        try:
            yield
        finally:
            self._decide = self._report = None
            for call in self._undecided:
                call.cancel()

    async def call(self, tool: HostTool, args: list[Any], kwargs: dict[str, Any], awaited: bool) -> Any:
        """A call is `awaited` if it comes from the code that is being executed, and not from the background."""
        written = f"{tool.name}({', '.join([*map(repr, args), *(f'{k}={v!r}' for k, v in kwargs.items())])})"
        if self._decide and not tool.harmless:
            decide = self._decide
            async with self.waiting_for_user():
                decision = await decide(written)
            if not decision.run:
                raise PermissionError(f"The user rejected this call. {decision.reason}".strip())
            if decision.code is not None and decision.code != written:
                written, (args, kwargs) = decision.code, _arguments(decision.code)
        elif self._needed_approval and not (tool.harmless or awaited):
            raise PermissionError("This call needs the user's approval, and came after the turn had ended.")
        try:
            value = await tool.call(args, kwargs)
        except Exception as error:
            await self._tell(tool, written, f"{type(error).__name__}: {error}")
            raise
        await self._tell(tool, written, "")
        return value

    @contextlib.asynccontextmanager
    async def waiting_for_user(self) -> AsyncIterator[None]:
        task = asyncio.current_task()
        assert task
        self._undecided.add(task)
        try:
            async with self._one_question:
                self._waiting_since = time.monotonic()
                try:
                    yield
                finally:
                    self._waited, self._waiting_since = self.seconds_waited, None
        finally:
            self._undecided.remove(task)

    async def _tell(self, tool: HostTool, written: str, error: str) -> None:
        if self._report:
            call, error = (shorten(self._mask(text[: 2 * MAX_REPORTED]), MAX_REPORTED) for text in (written, error))
            await self._report(ToolCalled(tool.name, call, error))


def _arguments(code: str) -> tuple[list[Any], dict[str, Any]]:
    call = ast.parse(code.strip(), mode="eval").body
    if not isinstance(call, ast.Call):
        raise ValueError("the user's edit is not a call")
    return list(map(ast.literal_eval, call.args)), {k.arg or "": ast.literal_eval(k.value) for k in call.keywords}


def _validating(function: Callable[..., Any]) -> Callable[..., Any]:
    from pydantic import ConfigDict, validate_call

    return validate_call(config=ConfigDict(arbitrary_types_allowed=True))(function)


def distinct(tools: Sequence[HostTool]) -> tuple[HostTool, ...]:
    names = [tool.name for tool in tools]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"Two tools are named {name}. Rename one.")
    return tuple(tools)


def _annotation(annotation: Any) -> str | None:
    return None if annotation is inspect.Parameter.empty else inspect.formatannotation(annotation)
