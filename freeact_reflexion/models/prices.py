"""Prices and context windows, from genai-prices' offline table unless the user gave their own."""

import asyncio
import importlib
from dataclasses import replace
from typing import Any

from ..events import Usage
from .base import ModelInfo
from .presets import PROVIDERS

# The library remembers the models that it has found, but goes through its whole table for each that it has not.
_unlisted: set[str] = set()


async def load(info: ModelInfo) -> None:
    """Import the table off the event loop, if this model will need it."""
    if _listed_as(info):
        await asyncio.to_thread(importlib.import_module, "genai_prices")


def priced(info: ModelInfo, usage: Usage) -> Usage:
    if info.price:
        cost = usage.input_tokens * info.price.input + usage.output_tokens * info.price.output
        return replace(usage, cost=cost / 1e6)
    entry = _look_up(info, usage)
    return replace(usage, cost=float(entry.total_price) if entry else usage.cost or None)


def context_window(info: ModelInfo) -> int | None:
    entry = None if info.context_window else _look_up(info, Usage())
    return entry.model.context_window if entry else info.context_window


def _listed_as(info: ModelInfo) -> str | None:
    provider = PROVIDERS.get(info.name.partition("/")[0])
    return provider.price_list if provider else None


def _look_up(info: ModelInfo, usage: Usage) -> Any:
    if not (price_list := _listed_as(info)) or info.name in _unlisted:
        return None
    import genai_prices

    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    model_id = info.name.partition("/")[2].removesuffix(":together")
    try:
        return genai_prices.calc_price(tokens, model_id, provider_id=price_list)
    except LookupError:
        _unlisted.add(info.name)
        return None
    except ValueError:
        return None
