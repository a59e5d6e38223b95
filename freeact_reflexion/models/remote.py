"""Models behind an HTTP API. A class here only names a preset; `wire/` does the talking."""

import asyncio
import contextlib
import hashlib
import importlib
import json
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import ClassVar, Unpack

from ..common.masking import is_secret_name, secret_fields
from ..errors import InputError
from ..events import Event, Notice
from ..storage import settings
from . import prices, servers
from .base import RETRY_TEMPERATURE, Completion, ModelInfo, Request
from .endpoint import Endpoint, OptionRefusedError
from .model_options import ModelOptions, check_options
from .presets import PROVIDERS, Provider

_WHEN_REFUSED = {
    "temperature": "{} has no temperature setting, so yours is ignored.",
    "images": "{} takes no images, so it is not shown plots or pictures.",
}


class RemoteModel:
    """A model of any preset, named as `provider/id`."""

    provider: ClassVar[str] = ""
    default_id: ClassVar[str] = ""
    _loaded_wire = ""

    def __init__(self, model_name: str | None = None, **options: Unpack[ModelOptions]) -> None:
        check_options(options)
        prefix = self.provider or (model_name or "").partition("/")[0]
        model_id = f"{model_name or ''}".removeprefix(f"{prefix}/") or self.default_id or PROVIDERS[prefix].default_id
        self.given_url = servers.given_url(PROVIDERS[prefix], options.get("base_url"))
        self.endpoint = _endpoint(prefix, model_id, self.given_url, options)
        self.settings = {key: options.get(key) for key in ("temperature", "max_tokens")}
        if effort := options.get("reasoning_effort"):
            self.settings["reasoning_effort"] = effort
        if fields := self.endpoint.request_options:  # Settings are stored with results, and these may hold a secret.
            self.settings["request_options"] = hashlib.sha256(json.dumps(fields).encode()).hexdigest()[:16]
        provider, vision = self.endpoint.provider, options.get("vision")
        self.info = ModelInfo(
            self.endpoint.name,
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

    @property
    def _credentials(self) -> dict[str, str]:
        """The secrets that it holds besides its key, by name."""
        values = {**self.endpoint.account, **self.endpoint.headers}
        secret = (name for name in values if is_secret_name(name.upper()) or name.lower() == "cookie")
        in_body = dict(secret_fields(self.endpoint.request_options))
        return {name.upper(): values[name].removeprefix("Bearer ") for name in secret} | in_body

    async def prepare(self) -> None:
        """Import the SDK, which takes seconds, without holding up the event loop."""
        if (wire := self._wire) != self._loaded_wire:
            await asyncio.to_thread(importlib.import_module, wire)
            await prices.load(self.info)
            self._loaded_wire = wire

    @property
    def _wire(self) -> str:
        return f"{__package__}.wire.{self.endpoint.provider.wire}"

    async def stream(self, request: Request) -> AsyncIterator[Event | Completion]:
        """Call the provider, and yield the reply as it arrives."""
        while True:
            await self.prepare()
            endpoint = self.endpoint
            if request.resample and endpoint.temperature == 0:
                endpoint = replace(endpoint, temperature=RETRY_TEMPERATURE)
            if "images" in endpoint.refused:
                request = replace(request, messages=tuple(replace(m, images=()) for m in request.messages))
            try:
                async with contextlib.aclosing(importlib.import_module(self._wire).stream(endpoint, request)) as items:
                    async for item in items:
                        yield item
                return
            except OptionRefusedError as error:
                if error.option in endpoint.refused:  # So what it refuses is something that the user asked for.
                    raise
                if notice := self._do_without(error.option):
                    yield notice

    def _do_without(self, option: str) -> Notice | None:
        is_news = option in _WHEN_REFUSED and option not in self.endpoint.refused
        self.endpoint = replace(self.endpoint, refused=self.endpoint.refused | {option})
        if option == "images":
            self.info = replace(self.info, vision=False)
        return Notice(_WHEN_REFUSED[option].format(self.info.name)) if is_news else None


def _endpoint(prefix: str, model_id: str, url: str | None, options: ModelOptions) -> Endpoint:
    name, provider = f"{prefix}/{model_id}", PROVIDERS[prefix]
    account: dict[str, str] = {}
    if url:
        provider = provider.at_other_url or provider
    key_name, key = _key(name, provider, options.get("api_key"))
    if prefix == "azure":
        url, account = servers.azure_address(url)
        provider = replace(provider, wire="chat_completions") if account else provider
    elif prefix == "bedrock":
        account = servers.bedrock_account(model_id, bool(key))
    elif prefix == "vertex":
        account = servers.vertex_account()
        provider = replace(provider, wire="anthropic") if "claude" in model_id else provider
    return Endpoint(
        name,
        model_id,
        provider,
        key,
        url or provider.base_url or None,
        options.get("temperature"),
        options.get("max_tokens"),
        key_name=key_name,
        account=account,
        headers={name: value.strip() for name, value in (options.get("headers") or {}).items()},
        request_options=dict(options.get("request_options") or {}),
        reasoning_effort=options.get("reasoning_effort"),
    )


def _key(model: str, provider: Provider, given: str | None) -> tuple[str, str]:
    """The variable that holds the key, if one does, and the key."""
    found = ((name, key) for name in provider.keys if (key := settings.lookup(name)))
    key_name, key = ("", given) if given else next(found, ("", ""))
    key = key.strip()
    if not key and provider.needs_key:
        raise InputError(f"{model} needs a key. Set {provider.keys[0]} in the environment or in .env.")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"The key for {model} holds a line break or a non-ASCII character. Copy it again.")
    return key_name, key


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
    """DeepSeek's quick model."""

    provider = "deepseek"


class DeepSeekR1(RemoteModel):
    """DeepSeek's strongest model."""

    provider = "deepseek"
    default_id = "deepseek-v4-pro"
