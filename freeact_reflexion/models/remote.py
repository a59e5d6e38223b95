"""Models behind an HTTP API. A class here only names a preset; `wire/` does the talking."""

import asyncio
import contextlib
import importlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace
from typing import ClassVar, TypedDict, Unpack
from urllib.parse import urlsplit

from ..errors import InputError, ModelError
from ..events import Event, Notice
from ..storage import settings
from . import prices
from .base import RETRY_TEMPERATURE, ActionFormat, Completion, ModelInfo, Price, Request
from .presets import PROVIDERS, Provider


class ModelOptions(TypedDict, total=False):
    api_key: str | None
    base_url: str | None
    temperature: float | None
    max_tokens: int | None
    actions: ActionFormat | None
    vision: bool | None
    context_window: int | None
    price: Price | None
    small: bool | None


@dataclass(frozen=True)
class Endpoint:
    """All that an adapter needs. `refused` names optional parameters to leave out."""

    name: str
    model_id: str
    provider: Provider
    api_key: str = field(repr=False)
    base_url: str | None
    temperature: float | None
    max_tokens: int | None
    refused: frozenset[str] = frozenset()


class OptionRefusedError(ModelError):
    """The model does not take an optional parameter, so the request can go again without it."""

    def __init__(self, option: str) -> None:
        super().__init__(option)
        self.option = option


def check_options(options: ModelOptions) -> None:
    if unknown := set(options) - set(ModelOptions.__annotations__):
        known = ", ".join(ModelOptions.__annotations__)
        raise InputError(f"A model has no option {min(unknown)}. It has {known}.")
    if options.get("actions") not in (None, "tool", "fenced"):
        raise InputError(f"Actions are 'tool' or 'fenced', not {options['actions']!r}.")
    if not 0 <= (options.get("temperature") or 0) <= 2:
        raise InputError(f"The temperature must be from 0 to 2, not {options['temperature']}.")
    for size in (options.get("max_tokens"), options.get("context_window")):
        if size is not None and size < 1:
            raise InputError(f"A number of tokens must be at least 1, not {size}.")


class RemoteModel:
    """A model of any preset, named as `provider/id`."""

    provider: ClassVar[str] = ""
    default_id: ClassVar[str] = ""

    def __init__(self, model_name: str | None = None, **options: Unpack[ModelOptions]) -> None:
        check_options(options)
        prefix = self.provider or (model_name or "").partition("/")[0]
        provider = PROVIDERS[prefix]
        model_id = f"{model_name or ''}".removeprefix(f"{prefix}/") or self.default_id or provider.default_id
        base_url = options.get("base_url") or (provider.url_name and settings.lookup(provider.url_name))
        if base_url:
            _check_url(base_url)
            provider = provider.at_other_url or provider
        key = options.get("api_key") or next(filter(None, map(settings.lookup, provider.keys)), "")
        name, key = f"{prefix}/{model_id}", key.strip()
        if not key and provider.needs_key:
            raise InputError(f"{name} needs a key. Set {provider.keys[0]} in the environment or in .env.")
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"The key for {name} holds a line break or a non-ASCII character. Copy it again.")
        self.endpoint = Endpoint(
            name, model_id, provider, key, base_url or provider.base_url,
            options.get("temperature"), options.get("max_tokens"),
        )  # fmt: skip
        self.settings = {key: options.get(key) for key in ("temperature", "max_tokens")}
        vision = options.get("vision")
        self.info = ModelInfo(
            name,
            options.get("actions") or provider.actions,
            provider.vision if vision is None else vision,
            options.get("context_window"),
            options.get("price") or provider.price,
            bool(options.get("small")),
            surroundings=True,
        )

    @property
    def api_key(self) -> str:
        return self.endpoint.api_key

    async def prepare(self) -> None:
        """Import the SDK, which takes seconds, without holding up the event loop."""
        await asyncio.to_thread(importlib.import_module, self._wire)
        await prices.load(self.info)

    @property
    def _wire(self) -> str:
        return f"{__package__}.wire.{self.endpoint.provider.wire}"

    async def stream(self, request: Request) -> AsyncIterator[Event | Completion]:
        """Call the provider, and yield the reply as it arrives."""
        await self.prepare()
        wire = importlib.import_module(self._wire)
        while True:
            endpoint = sent = self.endpoint
            if request.resample and endpoint.temperature == 0:
                sent = replace(endpoint, temperature=RETRY_TEMPERATURE)
            try:
                async with contextlib.aclosing(wire.stream(sent, request)) as items:
                    async for item in items:
                        yield item
                return
            except OptionRefusedError as error:
                self.endpoint = replace(endpoint, refused=endpoint.refused | {error.option})
                if error.option == "temperature":
                    yield Notice(f"{endpoint.name} has no temperature setting, so yours is ignored.")


def _check_url(url: str) -> None:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return
    raise InputError(f"{url!r} is not a base URL. Write it as http://localhost:8080/v1.")


class Claude(RemoteModel):
    """Anthropic's models."""

    provider = "anthropic"


class Gemini(RemoteModel):
    """Google's Gemini models."""

    provider = "gemini"


class OpenAI(RemoteModel):
    """OpenAI's Responses API or, with a base URL, any Chat Completions server."""

    provider = "openai"


class QwenCoder(RemoteModel):
    """Qwen3 Coder, through Hugging Face's router."""

    provider = "qwen"


class DeepSeekV3(RemoteModel):
    """DeepSeek's chat model."""

    provider = "deepseek"


class DeepSeekR1(RemoteModel):
    """DeepSeek's reasoning model."""

    provider = "deepseek"
    default_id = "deepseek-reasoner"
