"""Calls a model: masks the request, parses the reply, retries faults, and counts the bill."""

import asyncio
import contextlib
import random
from dataclasses import dataclass, field, replace

from ..common.masking import Masker
from ..errors import InputError, ModelError, TransientModelError
from ..events import Emit, Event, ModelCalled, ModelRetrying, TextChunk, ThinkingChunk, Usage
from . import prices
from .base import Action, Completion, Message, Model, Request, as_text, new_call_id, require_bounded
from .parsing import Parsed, ReplyParser
from .written_calls import find_written_call

CHARACTERS_PER_TOKEN = 3
# A call is given up after this many tries, or when its waits would add up to more than this. The tries themselves
# are not timed, since one can take minutes.
TRIES = 6
FIRST_WAIT_SECONDS = 1.0
MAX_WAITING_SECONDS = 180.0


class BudgetExceededError(Exception):
    """The turn has spent what it may."""


class UnusableReplyError(ModelError):
    """The provider works, but gave no usable reply to this one request."""


@dataclass
class Budget:
    """One turn's spending. It is checked before each call, so the last call may overshoot."""

    max_cost: float | None = None
    max_tokens: int | None = None
    spent: Usage = field(default_factory=Usage)

    def check(self) -> None:
        tokens, cost = self.spent.input_tokens + self.spent.output_tokens, self.spent.cost or 0
        if self.max_cost is not None and cost >= self.max_cost:
            raise BudgetExceededError(f"The turn has cost ${cost:.4g}; the limit is ${self.max_cost:g}.")
        if self.max_tokens is not None and tokens >= self.max_tokens:
            raise BudgetExceededError(f"The turn has used {tokens:,} tokens; the limit is {self.max_tokens:,}.")


def require_price(model: Model) -> None:
    if prices.priced(model.info, Usage()).cost is None:
        raise InputError(
            f"A cost limit needs a price, and none is known for {model.info.name}. "
            "Give one with --price IN,OUT, or limit tokens with --max-total-tokens."
        )


def mask_credentials(model: Model | None, mask: Masker) -> None:
    mask.add("API key", getattr(model, "api_key", ""))
    for name, value in getattr(model, "_credentials", {}).items():
        mask.add(name, value)


@dataclass(frozen=True)
class Reply:
    """A whole reply. One that is `cut` by the token limit, or `broken`, holds no action.

    `message` is masked, and `code` is its first action as it was written, which is what runs.
    """

    message: Message
    usage: Usage
    code: str = ""
    cut: bool = False
    broken: bool = False
    dropped_more: bool = False


@dataclass(frozen=True)
class ModelClient:
    model: Model
    mask: Masker
    budget: Budget
    emit: Emit
    max_tries: int = TRIES

    def __post_init__(self) -> None:
        mask_credentials(self.model, self.mask)

    async def ask(self, purpose: str, system: str, question: str) -> str:
        """A single question whose answer is text, and is not streamed."""
        reply = await self.call(Request(system, (Message("user", question),), purpose))
        return self.mask(reply.message.text)

    async def call(self, request: Request) -> Reply:
        request = self._fitted(request)
        tries, waited = 0, 0.0
        while True:
            self.budget.check()
            try:
                return await self._call_once(request)
            except TransientModelError as error:
                tries += 1
                backoff = FIRST_WAIT_SECONDS * 2 ** (tries - 1) * random.uniform(0.8, 1.2)
                wait = backoff if error.retry_after is None else error.retry_after
                reason = self.mask(str(error))
                waited += wait
                if waited > MAX_WAITING_SECONDS and error.retry_after:
                    raise ModelError(f"{reason} It asks to wait {wait:.0f} s; try again then.") from error
                if tries >= self.max_tries or waited > MAX_WAITING_SECONDS:
                    raise ModelError(f"{reason} Gave up after {tries} tries." if tries > 1 else reason) from error
                self.emit(ModelRetrying(reason, wait))
                await asyncio.sleep(wait)

    def _fitted(self, request: Request) -> Request:
        """The request in the form that this model takes, without secrets."""
        info = self.model.info
        tool = request.purpose == "action" and info.actions == "tool"

        def fitted(message: Message) -> Message:
            text, images = self.mask(message.text), message.images if info.vision else ()
            unchanged = text is message.text and images is message.images
            return message if unchanged else replace(message, text=text, images=images)

        messages = tuple(map(fitted, request.messages))
        return replace(
            request, system=self.mask(request.system), messages=messages if tool else as_text(messages), tool=tool
        )

    async def _call_once(self, request: Request) -> Reply:
        acting = request.purpose == "action"
        parser = ReplyParser(actions=acting and not request.tool)
        completion, received = None, 0
        stream = self.model.stream(request)
        try:
            async for item in stream:
                if isinstance(item, Completion):
                    completion = item
                    continue
                if isinstance(item, TextChunk | ThinkingChunk):
                    received += len(item.text)
                    require_bounded(received)
                self._pass_on(parser.feed(item.text) if isinstance(item, TextChunk) else [item], acting)
        finally:
            usage = self._count(request, completion, received)
            with contextlib.suppress(AttributeError):
                await stream.aclose()  # type: ignore[attr-defined]
        if completion is None:
            raise TransientModelError(f"The reply from {self.model.info.name} ended early.")
        if completion.stop == "refusal":
            detail = f" ({completion.detail})" if completion.detail else ""
            raise UnusableReplyError(
                f"{self.model.info.name} refused to answer{detail}. Reword the task, or use another model."
            )
        require_bounded(received + sum(len(action.code or "") for action in completion.actions))
        chunks, parsed = parser.close()
        self._pass_on(chunks, acting)
        if request.tool and not completion.actions and (written := find_written_call(parsed.text)):
            parsed = Parsed(written.prose)
            completion = replace(completion, actions=(Action(new_call_id(), written.code),), native=None)
        return self._reply(parsed, completion, usage)

    def _pass_on(self, events: "list[TextChunk | ThinkingChunk] | list[Event]", acting: bool) -> None:
        for event in events:
            if acting or not isinstance(event, TextChunk | ThinkingChunk):
                self.emit(event)

    def _count(self, request: Request, completion: Completion | None, received: int) -> Usage:
        """A reply that was cut, or came without counts, is billed all the same: estimate it."""
        if completion is None and not received:
            return Usage()
        estimate = Usage(request.size // CHARACTERS_PER_TOKEN, -(-received // CHARACTERS_PER_TOKEN))
        usage = prices.priced(self.model.info, (completion and completion.usage) or estimate)
        self.budget.spent += usage
        self.emit(ModelCalled(self.model.info.name, request.purpose, usage))
        return usage

    def _reply(self, parsed: Parsed, completion: Completion, usage: Usage) -> Reply:
        text = self.mask(parsed.text)
        if completion.stop == "length":
            return Reply(Message("assistant", text), usage, cut=True)
        actions, native = completion.actions, completion.native
        if parsed.code is not None or parsed.broken:
            native = None  # It holds what followed the action, which stays out of history.
        if parsed.code is not None:
            actions = (Action(new_call_id(), parsed.code),)
        masked = tuple(replace(a, code=a.code and self.mask(a.code)) for a in actions)
        if masked != actions or text != parsed.text:
            native = None
        message = Message("assistant", text, masked, native=native)
        code = next((action.code or "" for action in actions), "")
        return Reply(message, usage, code, broken=parsed.broken, dropped_more=parsed.dropped_more)
