"""A model that Ollama serves. Its window is ours to set, so the server is first asked what the model can take."""

import re
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Unpack

from ..errors import InputError
from ..events import Event, Notice
from .base import Completion, Request
from .model_options import ModelOptions
from .remote import RemoteModel

# Ollama's own default of 4,096 is too little for an agent, and a model's whole window can take many gigabytes.
DEFAULT_WINDOW = 32_768
# Earlier versions ignore `truncate`.
FIRST_SAFE_VERSION = (0, 12, 6)


class OllamaModel(RemoteModel):
    provider = "ollama"

    def __init__(self, model_name: str | None = None, **options: Unpack[ModelOptions]) -> None:
        super().__init__(model_name, **options)
        given = self.endpoint.request_options.get("options")
        if isinstance(given, dict) and "num_ctx" in given:
            raise InputError("Set Ollama's window with --context-window or context_window, so that the agent knows it.")
        self._chosen_window = options.get("context_window")
        self._is_examined = False
        self._compatible_url = options.get("base_url") or re.sub(
            r"(/v1)?/*$", "/v1", self.endpoint.base_url or "", count=1
        )
        self._set_window(self._chosen_window or DEFAULT_WINDOW)

    async def stream(self, request: Request) -> AsyncIterator[Event | Completion]:
        if not self._is_examined:
            for notice in await self._examine():
                yield notice
        async for item in super().stream(request):
            yield item

    async def _examine(self) -> list[Notice]:
        await self.prepare()
        from .wire.ollama import describe

        facts = await describe(self.endpoint)
        if self._is_examined:  # Another call was quicker.
            return []
        self._is_examined = not facts.is_missing  # The user may yet pull it.
        notices = []
        window = self._chosen_window or facts.configured_window or DEFAULT_WINDOW
        self._set_window(min(window, facts.largest_window or window))
        if self._chosen_window and self._chosen_window != self.info.context_window:
            notices.append(
                Notice(f"{self.info.name} takes at most {facts.largest_window:,} tokens, so that is its window.")
            )
        if self.info.vision and facts.capabilities and "vision" not in facts.capabilities:
            notices += filter(None, [self._do_without("images")])  # Ollama would drop them in silence.
        if facts.version and facts.version < FIRST_SAFE_VERSION:
            notices.append(Notice("This Ollama cuts a prompt that is too long, and does not say so. Upgrade it."))
        return notices

    def _do_without(self, option: str) -> Notice | None:
        if option != "native API":
            return super()._do_without(option)
        provider = replace(self.endpoint.provider, wire="chat_completions")
        self.endpoint = replace(self.endpoint, provider=provider, base_url=self._compatible_url)
        return Notice(
            f"The server of {self.info.name} offers no /api/chat, so Chat Completions is used. The window cannot be "
            "set there, and Ollama cuts a longer prompt in silence: give its size with --context-window."
        )

    def _set_window(self, tokens: int) -> None:
        self.endpoint = replace(self.endpoint, context_window=tokens)
        self.info = replace(self.info, context_window=tokens)
