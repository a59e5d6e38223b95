"""Finds a tool call that arrived as text, as it does from a server that lacks a parser for its model's form."""

import json
import re
from dataclasses import dataclass
from typing import Any

from .base import TOOL_NAME, Action

# Hermes and Qwen, Llama, Mistral, and the XML of Claude and its imitators.
_OPENING = re.compile(
    rf"""<tool_call>|<\|python_tag\|>|\[TOOL_CALLS\]|<function={TOOL_NAME}>"""
    rf"""|<function_calls>|<invoke name="{TOOL_NAME}">"""
    rf"""|^[ \t]*(?:\[\s*)?\{{\s*"(?:name|type|function|id)"\s*:""",
    re.MULTILINE,
)
_PARAMETER = re.compile(r"""<parameter(?:=code| name="code")>|<arg_value>""")
_PARAMETER_END = re.compile(r"(?:</parameter>|</arg_value>)\s*(?:</function>|</invoke>|</tool_call>)")
_QUOTED = re.compile(r"^[ \t]*(```+|~~~+).*?(?:^[ \t]*\1|\Z)|`[^`\n]*`", re.MULTILINE | re.DOTALL)
_ONE_BLOCK = re.compile(
    r"```(?:json|xml|tool_call)?[ \t]*\n((?:(?!^[ \t]*```).)*)^```", re.DOTALL | re.IGNORECASE | re.MULTILINE
)
# The tool's name stands this close to the start of a call.
_NEAR = 200


@dataclass(frozen=True)
class WrittenCall:
    """`prose` is the text before it. `code` is None if it cannot be read or may be a mere mention."""

    prose: str
    code: str | None


def find_written_call(text: str) -> WrittenCall | None:
    """The first call that is not quoted as code. A reply that is one code block and nothing else quotes nothing."""
    if TOOL_NAME not in text:
        return None
    if block := _ONE_BLOCK.fullmatch(text):
        text = block[1]
    unquoted = _QUOTED.sub(lambda quoted: " " * len(quoted[0]), text)
    for opening in _OPENING.finditer(unquoted):
        start = opening.start()
        if TOOL_NAME not in text[start : start + _NEAR]:
            continue
        before, code = text[:start], _code(text[start:])
        if code is None and opening[0].endswith(":") and not re.search('"(arguments|parameters)"', text[start:]):
            return None  # JSON that only names the tool is an answer.
        # An indented call is a quotation, as one in mid-line may be.
        starts_a_line = (not before or before.endswith("\n")) and not text[start].isspace()
        return WrittenCall(before.strip(), code if starts_a_line else None)
    return None


def _code(call: str) -> str | None:
    parameter, brace = _PARAMETER.search(call, 0, _NEAR), call.find("{", 0, _NEAR)
    if parameter and not 0 <= brace < parameter.start():
        end = _PARAMETER_END.search(call, parameter.end())
        return _code_in({"code": call[parameter.end() : end.start()].strip("\n")}) if end else None
    try:
        return _code_in(_arguments(json.JSONDecoder(strict=False).raw_decode(call, brace)[0])) if brace >= 0 else None
    except (ValueError, RecursionError):
        return None


def _arguments(call: dict[str, Any]) -> Any:
    """Where a tag has named the tool, the object holds the arguments alone."""
    if isinstance(call.get("function"), dict):
        call = call["function"]
    if call.get("name", TOOL_NAME) != TOOL_NAME:
        return None
    arguments = call.get("arguments", call.get("parameters", call.get("input", call)))
    return json.loads(arguments, strict=False) if isinstance(arguments, str) else arguments


def _code_in(arguments: Any) -> str | None:
    return Action.from_call("", TOOL_NAME, arguments).code
