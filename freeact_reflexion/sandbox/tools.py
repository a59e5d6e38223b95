"""Host tools: the embedding program's functions, callable from the kernel."""

import asyncio
import inspect
import json
import keyword
from collections.abc import Callable, Iterable
from typing import Any

from ..errors import InputError

MAX_RESULT_BYTES = 15 * 2**20


class HostTool:
    def __init__(self, function: Callable[..., Any]) -> None:
        from pydantic import ConfigDict, validate_call

        self.name: str = getattr(function, "__name__", "")
        if not callable(function) or not self.name.isidentifier() or keyword.iskeyword(self.name):
            raise InputError(f"The tool {function!r} has no usable name. Define it with `def`.")
        self._doc = inspect.getdoc(function) or ""
        self._is_async = inspect.iscoroutinefunction(function)
        try:
            self._signature = inspect.signature(function, eval_str=True)
            self._call = validate_call(function, config=ConfigDict(arbitrary_types_allowed=True))
        except Exception as error:
            raise InputError(f"Cannot read the signature of the tool {self.name}: {error}") from error

    def spec(self) -> dict[str, Any]:
        """What the guest needs to make a function that looks like this one."""
        parameters = [
            [p.name, p.kind.name, _annotation(p.annotation), None if p.default is p.empty else repr(p.default)]
            for p in self._signature.parameters.values()
        ]
        returns = _annotation(self._signature.return_annotation)
        return {"name": self.name, "doc": self._doc, "parameters": parameters, "returns": returns}

    def stub(self) -> str:
        """How the tool is shown to the model. In the kernel every tool is a plain function."""
        body = f'"""{self._doc}"""'.replace("\n", "\n    ") if self._doc else "..."
        return f"def {self.name}{self._signature}:\n    {body}"

    async def call(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """Check the arguments against the annotations, call, and return a JSON value."""
        from pydantic_core import to_jsonable_python

        if self._is_async:
            value = await self._call(*args, **kwargs)
        else:
            value = await asyncio.to_thread(self._call, *args, **kwargs)
        value = to_jsonable_python(await value if inspect.isawaitable(value) else value)
        if len(json.dumps(value)) > MAX_RESULT_BYTES:
            raise ValueError(f"the result is over {MAX_RESULT_BYTES >> 20} MB; pass it as a file")
        return value


def host_tools(functions: Iterable[Callable[..., Any]]) -> tuple[HostTool, ...]:
    tools = tuple(map(HostTool, functions))
    names = [tool.name for tool in tools]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"Two tools are named {name}. Rename one.")
    return tools


def _annotation(annotation: Any) -> str | None:
    return None if annotation is inspect.Parameter.empty else inspect.formatannotation(annotation)
