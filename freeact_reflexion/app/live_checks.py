"""A few tiny calls that show whether the user's own provider takes what the agent will send."""

import asyncio
import base64
import io
import re
import time
from argparse import Namespace
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, replace

from ..common.masking import Masker
from ..common.text import one_line
from ..errors import FreeactError, ModelError
from ..events import Event, Notice
from ..models.base import Action, Image, Message, ModelInfo, Request, new_call_id
from ..models.model_client import Budget, ModelClient
from ..models.remote import RemoteModel
from .model_choice import choose_models

TIMEOUT_SECONDS = 120
_SYSTEM = "This is a test of the connection. Do just what is asked, and be brief."
_COLOUR_QUESTION = "What colour is the image? Answer in one word."


@dataclass(frozen=True)
class Outcome:
    """A check `blocks` if a call failed that the present settings would make."""

    ok: bool
    detail: str
    blocks: bool = False


class _WrongReplyError(Exception):
    """The call went through, but the model did not do as it was asked."""


async def live_checks(arguments: Namespace) -> AsyncIterator[tuple[str, Outcome]]:
    """Each is tried whether or not it is switched on, so that the user learns what can be."""
    model = choose_models(arguments, lambda event: None).actor
    if not isinstance(model, RemoteModel):
        yield "text", Outcome(False, "--live does not try the embedded model. Set a key, or give --model-name.")
        return
    text = await _try(_text, arguments, replace(model.info, actions="fenced"))
    yield "text", text
    if text.blocks:
        return
    tool = await _try(_tool_call, arguments, replace(model.info, actions="tool"))
    yield "tool call", _advised(tool, model.info.actions == "tool", "--actions tool", "--actions fenced")
    actions = model.info.actions if tool.ok else "fenced"
    vision = await _try(_vision, arguments, replace(model.info, actions=actions, vision=True))
    yield "vision", _advised(vision, model.info.vision, "--vision on", "--vision off")


def _advised(outcome: Outcome, in_force: bool, on: str, off: str) -> Outcome:
    if not in_force:
        advice = f"It is off; {on} uses it." if outcome.ok else "It is off, so this does no harm."
        return Outcome(outcome.ok, f"{outcome.detail.removesuffix(f' Use {off}.')} {advice}")
    return outcome if outcome.ok or off in outcome.detail else replace(outcome, detail=f"{outcome.detail} Use {off}.")


async def _try(check: Callable[[ModelClient], Awaitable[str]], arguments: Namespace, info: ModelInfo) -> Outcome:
    events: list[Event] = []
    settings = Namespace(**vars(arguments) | {"actions": info.actions, "vision": info.vision})
    client = ModelClient(
        choose_models(settings, lambda event: None).actor, Masker(), Budget(), events.append, max_tries=1
    )
    start = time.monotonic()
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            outcome = Outcome(True, f"{await check(client)}, in {time.monotonic() - start:.1f} s.")
    except TimeoutError:
        outcome = Outcome(False, f"There was no whole reply within {TIMEOUT_SECONDS} s.", blocks=True)
    except (FreeactError, _WrongReplyError) as error:
        outcome = Outcome(False, client.mask(str(error)), blocks=isinstance(error, FreeactError))
    notices = [event.text for event in events if isinstance(event, Notice)] if check is _text else []
    return replace(outcome, detail=" ".join([outcome.detail, *notices]))


async def _text(client: ModelClient) -> str:
    reply = await client.call(Request(_SYSTEM, (Message("user", "Say OK."),)))
    if not (reply.message.text or reply.message.actions):
        raise ModelError("The reply was cut off. Raise --max-tokens." if reply.cut else "The reply was empty.")
    return f"{client.model.info.name} replied {one_line(reply.message.text, 40)!r}"


async def _tool_call(client: ModelClient) -> str:
    """Services are strictest about the request that brings a call's result back. No code is run."""
    task = Message("user", "Call run_python with the code print(6 * 7), and then say what it printed.")
    call = (await client.call(Request(_SYSTEM, (task,)))).message
    if not (call.actions and call.actions[0].code):
        raise _WrongReplyError(f"It made no call, but replied {one_line(call.text, 60)!r}.")
    results = (Message("user", "42", answers=action.id) for action in call.actions)
    await client.call(Request(_SYSTEM, (task, call, *results)))
    return "It called the tool, and took its result"


async def _vision(client: ModelClient) -> str:
    """With tools the image comes as the result of a call, as a plot does."""
    shown = Message("user", _COLOUR_QUESTION, images=(_red_square(),))
    messages: tuple[Message, ...] = (shown,)
    if client.model.info.actions == "tool":
        action = Action(new_call_id(), "display(image)")
        result = replace(shown, text="[Image shown.]", answers=action.id)
        messages = (Message("user", _COLOUR_QUESTION), Message("assistant", "", (action,)), result)
    answer = (await client.call(Request(_SYSTEM, messages))).message.text
    if not client.model.info.vision:
        raise _WrongReplyError("It takes no images.")
    if "red" not in re.findall("[a-z]+", answer.lower()):
        raise _WrongReplyError(f"Shown a red square, it replied {one_line(answer, 60)!r}. It may not see images.")
    return "It named the colour of an image"


def _red_square() -> Image:
    from PIL import Image as Pillow

    Pillow.new("RGB", (64, 64), "red").save(buffer := io.BytesIO(), "PNG")
    return Image(base64.b64encode(buffer.getvalue()).decode())
