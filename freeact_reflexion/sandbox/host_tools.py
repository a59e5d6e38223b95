"""Host tools: the embedding program's functions, callable from the kernel."""

import asyncio
import inspect
import json
import keyword
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, Literal

from ..common.text import paragraphs
from ..errors import InputError
from .tool_interface import Interface, interface_of

MAX_RESULT_BYTES = 15 * 2**20

_caller: ContextVar[object] = ContextVar("caller")

Listing = Literal["prompt", "search", "nowhere"]


class HostTool:
    """`listed` says where the model hears of it. A `harmless` one needs no approval.

    The model is shown the `interface`, which by default is read from the function's annotations. A function that
    is given one checks its own arguments. A function `with_attachments` returns a dict of `value` and
    `attachments`, which the guest turns into one result. One that is `wrapped` waits for a model, so it stops the
    action's clock, and is called through the function of its name in `guest/models.py`.

    A parameter of the `caller_type` is hidden from the sandbox, and gets the running turn's value of that type.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        listed: Listing = "prompt",
        harmless: bool = False,
        *,
        interface: Interface | None = None,
        with_attachments: bool = False,
        wrapped: bool = False,
        caller_type: type | None = None,
    ) -> None:
        self.name: str = getattr(function, "__name__", "")
        if not callable(function) or not self.name.isidentifier() or keyword.iskeyword(self.name):
            raise InputError(f"The tool {function!r} has no usable name. Define it with `def`.")
        self.listed = listed
        self.harmless = harmless
        self.doc = inspect.getdoc(function) or ""
        self._function = function
        self._with_attachments = with_attachments
        self.wrapped = wrapped
        self._validated: Callable[..., Any] | None = function if interface else None
        self._needs_caller = False
        try:
            if not interface:
                signature = inspect.signature(function, eval_str=True)
                if hidden := _parameters_of_type(signature, caller_type):
                    self._needs_caller = any(parameter.annotation is caller_type for parameter in hidden)
                    self._function, signature = _with_caller(function, signature, hidden)
            self.interface = interface or interface_of(signature)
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
            "wrapped": self.wrapped,
        }

    def stub(self) -> str:
        """How the tool is shown to the model. In the kernel every tool is a plain function."""
        doc = paragraphs(self.doc, self.interface.remarks)
        body = f'"""{doc}"""'.replace("\n", "\n    ") if doc else "..."
        return paragraphs(self.interface.definitions, f"def {self.name}{self.interface.signature}:\n    {body}")

    async def call(self, args: list[Any], kwargs: dict[str, Any], caller: object = None) -> Any:
        """Check the arguments against the annotations, call, and return a JSON value."""
        if self._needs_caller and caller is None:
            raise RuntimeError(f"{self.name}() works only while an agent's turn is running")
        _caller.set(caller)  # Each call is a task of its own.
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


def _parameters_of_type(signature: inspect.Signature, kind: type | None) -> list[inspect.Parameter]:
    return [p for p in signature.parameters.values() if kind and p.annotation in (kind, kind | None)]


def _with_caller(
    function: Callable[..., Any], signature: inspect.Signature, hidden: list[inspect.Parameter]
) -> tuple[Callable[..., Any], inspect.Signature]:
    """A function that lacks the `hidden` parameters, and fills them in when it calls `function`."""
    shown = signature.replace(parameters=[p for p in signature.parameters.values() if p not in hidden])

    def call(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind_partial()
        bound.arguments.update(shown.bind(*args, **kwargs).arguments)
        bound.arguments.update({parameter.name: _caller.get() for parameter in hidden})
        bound.apply_defaults()
        return function(*bound.args, **bound.kwargs)

    async def call_and_wait(*args: Any, **kwargs: Any) -> Any:
        return await call(*args, **kwargs)

    chosen = call_and_wait if inspect.iscoroutinefunction(function) else call
    chosen.__name__ = chosen.__qualname__ = function.__name__
    chosen.__annotations__ = {p.name: p.annotation for p in shown.parameters.values() if p.annotation is not p.empty}
    vars(chosen)["__signature__"] = shown
    return chosen, shown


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
