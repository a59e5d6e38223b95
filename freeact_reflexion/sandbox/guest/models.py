"""`llm`, `llm_map` and `subagent`. The host makes the calls, and replies are checked here, where the types live."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Mapping, Set
from typing import Any

from .runtime import forks, host
from .runtime.output_types import OutputType

TRIES = 3
MAX_ITEMS = 100_000
MAX_SENT_BYTES = 14 * 2**20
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
    reader, texts = OutputType(output_type), _as_texts(items)
    values: dict[str, Any] = {}
    faults: dict[str, str] = {}
    misfits: dict[str, list[str]] = {}
    waiting = list(dict.fromkeys(texts))
    for _ in range(TRIES):
        if not waiting:
            break
        corrections = [misfits.pop(text) for text in waiting] if misfits else None
        replies = _call("llm_map", prompt, waiting, **_given(schema=reader.schema, corrections=corrections))
        for text, (reply, fault) in zip(waiting, replies, strict=True):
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

    It knows nothing of this conversation. It starts with copies of this kernel's variables, and shares the files.
    """
    _require_text(task, "task")
    with forks.lent_copy() as copy:
        answer, reason = _call("subagent", task, copy)
    if reason:
        raise RuntimeError(f"The subagent gave no answer. {reason} What it did to files stays.")
    return str(answer)


def _call(name: str, *args: Any, **kwargs: Any) -> Any:
    try:
        return host.call("tool_call", {"name": name, "args": args, "kwargs": kwargs, "origin": None})
    except host.HostError as error:
        raise ModelCallError(str(error)) from None


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _require_text(value: Any, name: str) -> None:
    if not (isinstance(value, str) and value.strip()):
        raise TypeError(f"{name} must be text that is not empty, not {value!r:.80}")


def _as_texts(items: Any) -> list[str]:
    if (pandas := sys.modules.get("pandas")) and isinstance(items, pandas.DataFrame):
        items = items.to_dict("records")  # Iterating over it would give the names of its columns.
    elif hasattr(items, "iter_rows") and hasattr(items, "to_dicts"):  # And over one of polars, its columns.
        items = items.to_dicts()
    if isinstance(items, (str, bytes, Mapping, Set)) or not isinstance(items, Iterable):
        raise TypeError(f"items must be a list, a Series or a DataFrame, not a {type(items).__name__}")
    texts: list[str] = []
    size = 0
    for item in items:
        texts.append(item if isinstance(item, str) else json.dumps(item, ensure_ascii=False, default=_as_plain))
        size += len(json.dumps(texts[-1]))
        if len(texts) > MAX_ITEMS or size > MAX_SENT_BYTES:
            limits = f"{MAX_ITEMS:,} items, and {MAX_SENT_BYTES >> 20} MB"
            raise ValueError(f"llm_map takes at most {limits}. Call it on a part of the items at a time.")
    return texts


def _as_plain(value: Any) -> Any:
    """The `repr` of an array or a Series would leave values out."""
    for method in ("model_dump", "to_dict", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    return str(value)


def _in_order(texts: list[str], values: dict[str, Any]) -> list[Any]:
    """Equal items share a call, but not an object that could be changed."""
    from copy import deepcopy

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
