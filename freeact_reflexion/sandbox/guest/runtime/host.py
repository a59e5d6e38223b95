"""The kernel's line to the supervisor and, through it, to the host's tools."""

from __future__ import annotations

import builtins
import inspect
import json
import os
import socket
from collections.abc import Callable
from typing import Any

_lines: list[socket.socket] = []


class HostError(RuntimeError):
    """The host refused a call, or the tool raised."""


def connect(line: socket.socket) -> None:
    while _lines:
        _lines.pop().close()
    line.settimeout(None)
    _lines.append(line)


def line_descriptor() -> int:
    return _lines[0].fileno()


def receive_descriptors() -> list[int]:
    """The next two that the supervisor sends, or none once it has hung up."""
    descriptors = socket.recv_fds(_lines[0], 1, 2)[1]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return descriptors


def reply(peer: socket.socket, content: dict[str, Any]) -> None:
    peer.sendall(json.dumps(content).encode())
    peer.shutdown(socket.SHUT_WR)


def call(kind: str, content: dict[str, Any], *descriptors: int) -> Any:
    """Each call brings its own socket, so threads and forked children can call at once."""
    request = json.dumps([kind, content]).encode()
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            socket.send_fds(_lines[0], [b"c"], [theirs.fileno(), *descriptors])
        ours.settimeout(None)
        try:
            ours.sendall(request)
            ours.shutdown(socket.SHUT_WR)
            with ours.makefile("rb") as stream:
                answer = json.load(stream)
        except ConnectionError:
            raise HostError(f"the message is too large ({len(request):,} bytes)") from None
    if "error" in answer:
        raise HostError(answer["error"])
    return answer.get("value")


class _Source(str):
    """Shows in a signature as the text that the host wrote."""

    def __repr__(self) -> str:
        return str(self)


def make_tools(specs: list[dict[str, Any]], origin: Callable[[], str | None]) -> dict[str, Callable[..., Any]]:
    from .. import models  # It imports this module.

    wrapped = {spec["name"]: getattr(models, spec["name"]) for spec in specs if spec["wrapped"]}
    vars(builtins).update(wrapped)  # Skills call them too.
    return {spec["name"]: wrapped.get(spec["name"]) or _make_tool(spec, origin) for spec in specs}


def _make_tool(spec: dict[str, Any], origin: Callable[[], str | None]) -> Callable[..., Any]:
    def source(text: str | None) -> Any:
        return inspect.Parameter.empty if text is None else _Source(text)

    parameters = [
        inspect.Parameter(name, getattr(inspect.Parameter, kind), default=source(default), annotation=source(hint))
        for name, kind, hint, default in spec["parameters"]
    ]
    signature = inspect.Signature(parameters, return_annotation=source(spec["returns"]))

    def tool(*args: Any, **kwargs: Any) -> Any:
        signature.bind(*args, **kwargs)
        try:
            json.dumps([args, kwargs])
        except (TypeError, ValueError) as error:
            raise TypeError(f"{spec['name']}() takes JSON values only: {error}") from None
        value = call("tool_call", {"name": spec["name"], "args": args, "kwargs": kwargs, "origin": origin()})
        if not spec["with_attachments"]:
            return value
        from .attachments import unpack  # It shows images, and so imports this module.

        return unpack(value["value"], value["attachments"])

    tool.__name__ = tool.__qualname__ = spec["name"]
    tool.__doc__ = spec["doc"]
    vars(tool)["__signature__"] = signature
    return tool
