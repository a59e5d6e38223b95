"""Answers a skill's `llm` and `llm_map` in a trial, with what a model has said before. No model is called."""

import asyncio
import contextlib
import io
import json
from collections.abc import Sequence

from ..checkpoints.objects import Objects
from ..models.questions import Answer, Question
from ..models.reply_cache import ReplyCache

_LACKING = Answer("", "A test calls no model, and no reply to this question is on record.")


class RecordedReplies:
    """The replies that a case has stored under the `digest` come first, and then those of the cache.

    `is_lacking` is set once a question has had neither. `model` names who gave those from the cache.
    """

    def __init__(self, store: Objects, cache: ReplyCache, digest: str = "") -> None:
        self.is_lacking = False
        self.model = ""
        self._store = store
        self._cache = cache
        self._digest = digest
        self._stored: dict[str, str] | None = None
        self._used: dict[str, str] = {}

    async def answer(self, question: Question) -> str:
        (answer,) = await self.answer_all([question])
        if answer.fault:
            raise LookupError(answer.fault)
        return answer.reply

    async def answer_all(self, questions: Sequence[Question]) -> list[Answer]:
        keys = [question.key for question in questions]
        self._used |= await asyncio.to_thread(self._find, keys)
        self.is_lacking |= not self._used.keys() >= set(keys)
        return [Answer(self._used[key]) if key in self._used else _LACKING for key in keys]

    def keep(self) -> str:
        """Store the replies that were used, so that they outlive the cache. Return their digest, if there are any."""
        if not self._used:
            return ""
        self._store.names()
        return self._store.put(io.BytesIO(json.dumps(self._used, sort_keys=True).encode()))

    def _find(self, keys: Sequence[str]) -> dict[str, str]:
        if self._stored is None:
            self._stored = {}
            with contextlib.suppress(OSError, ValueError, TypeError), self._store.open(self._digest) as file:
                self._stored = dict(json.load(file))
        found = {key: self._stored[key] for key in keys if key in self._stored}
        with contextlib.suppress(OSError):
            for key, (reply, model) in self._cache.last_used([key for key in keys if key not in found]).items():
                found[key], self.model = reply, model
        return found
