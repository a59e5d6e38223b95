"""`Operation`: a part of a turn that takes time, as a hook that encloses it sees it."""

from dataclasses import dataclass
from typing import Literal

from ..events import ExecutionResult, Response
from ..models.base import Request
from ..models.model_client import Reply


@dataclass
class Operation:
    """A turn, a subagent's run, a model call, an action or a host tool's call.

    `name` is the tool's or the model's. `input` is the task, the request, the code or the call. `result` is set when
    it ends without an exception, except for a tool's call.
    """

    kind: Literal["turn", "subagent", "model_call", "action", "tool_call"]
    name: str
    input: str | Request
    result: Response | Reply | ExecutionResult | None = None
