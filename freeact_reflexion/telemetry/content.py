"""The attributes that hold content, as JSON in the conventions' forms. Every text is masked, and then cut."""

import json
from typing import Any

from ..common.masking import Masker
from ..common.text import shorten
from ..core.operations import Operation
from ..events import ExecutionResult, Response
from ..models.base import TOOL_NAME, Message, Request
from ..models.model_client import Reply
from .attributes import Attributes, finish_reason

MAX_TEXT_CHARACTERS = 16_000
MAX_MESSAGES_CHARACTERS = 64_000
MAX_ERROR_CHARACTERS = 1_000
MAX_ACTIONS = 3

Json = dict[str, Any]


def of_operation(operation: Operation, mask: Masker) -> Attributes:
    given, result = operation.input, operation.result
    values: Json = {}
    if isinstance(given, Request):
        values["gen_ai.system_instructions"] = [_text_part(given.system, mask)]
        values["gen_ai.input.messages"] = _latest(given.messages, mask)
    elif operation.kind in ("turn", "subagent"):
        values["gen_ai.input.messages"] = [_message(Message("user", given), mask)]
    else:
        values["gen_ai.tool.call.arguments"] = {"code" if operation.kind == "action" else "call": _safe(given, mask)}

    if isinstance(result, Reply):
        values["gen_ai.output.messages"] = [{**_message(result.message, mask), "finish_reason": finish_reason(result)}]
    elif isinstance(result, Response) and result.text:
        answer = _message(Message("assistant", result.text), mask)
        values["gen_ai.output.messages"] = [{**answer, "finish_reason": "stop"}]
    elif isinstance(result, ExecutionResult):
        values["gen_ai.tool.call.result"] = {"output": _safe(result.text, mask)}
    return {name: _dumped(value) for name, value in values.items()}


def error_message(operation: Operation, error: BaseException | None, mask: Masker) -> str | None:
    result, text = operation.result, ""
    if error is not None:
        text = str(error)
    elif isinstance(result, Response):
        text = result.reason
    elif isinstance(result, ExecutionResult) and result.failure:
        text = result.failure.summary
    return shorten(mask(text), MAX_ERROR_CHARACTERS) or None


def _latest(messages: tuple[Message, ...], mask: Masker) -> list[Json]:
    """Each request holds the whole conversation again, so what is left out here is in earlier spans."""
    kept: list[Json] = []
    size = 0
    for message in reversed(messages):
        written = _message(message, mask)
        size += len(_dumped(written))
        if kept and size > MAX_MESSAGES_CHARACTERS:
            break
        kept.append(written)
    return kept[::-1]


def _message(message: Message, mask: Masker) -> Json:
    if message.answers:
        response = {"type": "tool_call_response", "id": mask(message.answers), "response": _safe(message.text, mask)}
        return {"role": "tool", "parts": [response]}
    parts = [_text_part(message.text, mask)] if message.text else []
    for action in message.actions[:MAX_ACTIONS]:
        arguments = {"code": _safe(action.code or "", mask)}
        parts.append({"type": "tool_call", "id": mask(action.id), "name": TOOL_NAME, "arguments": arguments})
    return {"role": message.role, "parts": parts}


def _text_part(text: str, mask: Masker) -> Json:
    return {"type": "text", "content": _safe(text, mask)}


def _safe(text: str, mask: Masker) -> str:
    return shorten(mask(text), MAX_TEXT_CHARACTERS)


def _dumped(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
