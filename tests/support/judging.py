"""A model for `llm` and `llm_map` that replies by a function of the item."""

import asyncio
import inspect
import re

from freeact_reflexion import Completion, ModelInfo, Price
from freeact_reflexion.events import TextChunk, Usage


def item_in(text):
    found = re.search(r"The item:\n(`{3,})text\n(.*)\n\1\Z", text, re.DOTALL)
    return found[2] if found else text


class Judging:
    """Each call costs a cent. `reply` gets the item, or else the prompt, and may be async or return an exception."""

    def __init__(self, reply=str.upper, name="judging"):
        self.info = ModelInfo(name, price=Price(100, 0))
        self.reply = reply
        self.requests = []
        self.running = self.most_at_once = 0

    @property
    def items(self):
        return [item_in(request.messages[0].text) for request in self.requests]

    async def stream(self, request):
        self.requests.append(request)
        self.running += 1
        self.most_at_once = max(self.most_at_once, self.running)
        try:
            await asyncio.sleep(0)
            reply = self.reply(item_in(request.messages[0].text))
            reply = await reply if inspect.isawaitable(reply) else reply
        finally:
            self.running -= 1
        if isinstance(reply, Exception):
            raise reply
        yield TextChunk(reply)
        yield Completion(usage=Usage(100, 1))
