"""`llm`, `llm_map` and `subagent`. The host makes the calls, and replies are checked here, where the types live."""

from __future__ import annotations

import itertools
import json
import os
from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import Any

from .runtime import forks, host
from .runtime.items import as_texts
from .runtime.output_types import OutputType

TRIES = 3
PIECE_BYTES = 12 * 2**20
LISTED_FAILURES = 5


class ItemsError(Exception):
    """After `llm_map`, `failed` maps the position of each failed item to the reason, and `results` has None there."""

    def __init__(self, message: str, results: list[Any] | None = None, failed: dict[int, str] | None = None) -> None:
        super().__init__(message)
        self.results, self.failed = results or [], failed or {}


class ModelCallError(ItemsError, RuntimeError):
    """The provider failed or refused, a limit was reached, or the user said no."""


class ModelReplyError(ItemsError, ValueError):
    """The replies did not fit `output_type`."""


def llm(prompt: str, output_type: Any = str) -> Any:
    """Ask a language model one question. `output_type` may be a JSON type, a `Literal` or a pydantic model."""
    _require_text(prompt, "prompt")
    reader, correction = OutputType(output_type), None
    for _ in range(TRIES):
        reply = _call("llm", prompt, **_given(schema=reader.schema, correction=correction))
        try:
            return reader.read(reply)
        except ValueError as error:
            correction = [reply, str(error)]
    raise ModelReplyError(_misfit(correction))


def llm_map(prompt: str, items: Iterable[Any], output_type: Any = str) -> list[Any]:
    """Put `prompt` to a language model with each item, many at once. Return one result for each item, in order.

    The items of a DataFrame are its rows. Replies are cached, so after an error the same call pays only for the rest.
    """
    _require_text(prompt, "prompt")
    reader, texts = OutputType(output_type), as_texts(items)
    values: dict[str, Any] = {}
    faults: dict[str, str] = {}
    misfits: dict[str, list[str]] = {}
    waiting = list(dict.fromkeys(texts))
    for _ in range(TRIES):
        if not waiting:
            break
        corrections, misfits = misfits, {}
        for text, reply, fault in _replies(prompt, waiting, reader.schema, corrections):
            if fault:
                faults[text] = fault
                continue
            try:
                values[text] = reader.read(reply)
            except ValueError as error:
                misfits[text] = [reply, str(error)]
        waiting = list(misfits)
    results = _in_order(texts, values)
    why = {**faults, **{text: _misfit(misfit) for text, misfit in misfits.items()}}
    if failed := {position: why[text] for position, text in enumerate(texts) if text in why}:
        raise (ModelCallError if faults else ModelReplyError)(_describe(failed, len(texts)), results, failed)
    return results


def subagent(task: str) -> str:
    """Have a child agent do `task`, and return its answer.

    It knows nothing of this conversation. It starts with copies of this kernel's variables, in the same working folder.
    """
    _require_text(task, "task")
    with forks.lent_copy() as copy:
        answer, reason = _call("subagent", task, copy, os.getcwd())
    if reason:
        raise RuntimeError(f"The subagent gave no answer. {reason} What it did to files stays.")
    return str(answer)


def _replies(
    prompt: str, texts: list[str], schema: dict[str, Any] | None, corrections: dict[str, list[str]]
) -> Iterator[tuple[str, str, str]]:
    """Each text with its reply and its fault. A message holds only so much, in either direction."""
    while texts:
        sizes = itertools.accumulate(len(json.dumps([text, corrections.get(text)])) for text in texts)
        first_too_many = next((n for n, size in enumerate(sizes) if size > PIECE_BYTES), len(texts))
        part = texts[: first_too_many or 1]
        earlier = [corrections[text] for text in part] if corrections else None
        replies = _call("llm_map", prompt, part, **_given(schema=schema, corrections=earlier))
        yield from ((text, reply, fault) for text, (reply, fault) in zip(part, replies, strict=False))
        texts = texts[len(replies) :]


def _call(name: str, *args: Any, **kwargs: Any) -> Any:
    try:
        return host.call("tool_call", {"name": name, "args": args, "kwargs": kwargs, "origin": None})
    except host.HostError as error:
        hint = ". Model calls end with their action, so wait for them in it" * str(error).endswith("was cancelled")
        raise ModelCallError(f"{error}{hint}") from None


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _require_text(value: Any, name: str) -> None:
    if not (isinstance(value, str) and value.strip()):
        raise TypeError(f"{name} must be text that is not empty, not {value!r:.80}")


def _in_order(texts: list[str], values: dict[str, Any]) -> list[Any]:
    """Equal items share a call, but not an object that could be changed."""
    seen: set[str] = set()
    results = []
    for text in texts:
        results.append(deepcopy(values.get(text)) if text in seen else values.get(text))
        seen.add(text)
    return results


def _misfit(correction: list[str] | None) -> str:
    reply, why = correction or ("", "")
    return f"The reply {reply[:80]!r} does not fit output_type, after {TRIES} tries: {why[:300]}"


def _describe(failed: dict[int, str], count: int) -> str:
    by_reason: dict[str, list[int]] = {}
    for position, reason in failed.items():
        by_reason.setdefault(reason, []).append(position)
    lines = [f"{len(failed):,} of {count:,} items failed."]
    for reason, positions in list(by_reason.items())[:LISTED_FAILURES]:
        more = f" and {len(positions) - 10:,} more" if len(positions) > 10 else ""
        lines.append(f"items[{', '.join(map(str, positions[:10]))}]{more}: {reason}")
    lines.append(
        "The rest are cached, so the same call again pays only for these. To go on without them, catch the error: "
        "its `results` has None for each, and its `failed` maps every position to the reason."
    )
    return "\n".join(lines)
