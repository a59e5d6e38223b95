"""Keeps the conversation inside the model's context window.

Shrinking breaks the provider's cache, so it is done seldom and goes well below the limit: first
old results are cut, then old exchanges become a summary. The task, its images and the lessons stay.
"""

from dataclasses import replace

from ..common.notes import without_labels
from ..common.text import fenced, paragraphs, shorten
from ..errors import ContextOverflowError, InputError, ModelError
from ..events import Compacted, Notice
from ..models import prices
from ..models.base import Message
from ..models.conversation import Conversation, History
from ..models.model_client import Reply
from ..prompts import prompt
from .context import RunContext

FULL = 0.8
AFTER_SHRINKING = 0.6
OLD_RESULT_CHARACTERS = 240
MAX_SUMMARY_CHARACTERS = 6_000
MAX_KEPT_NOTES = 12
MAX_IMAGES = 20


async def ask_within_window(ctx: RunContext) -> Reply:
    """Get the acting model's next reply. Room is made first, and again if the provider says that there is none."""
    conversation = ctx.conversation
    _limit_images(conversation)
    known = prices.context_window(ctx.model.info)
    while True:
        window = min(filter(None, (known, conversation.window)), default=None)
        if window and conversation.request().size > FULL * window * conversation.characters_per_token:
            await _shrink(ctx, int(FULL * AFTER_SHRINKING * window * conversation.characters_per_token))
        request = conversation.request()
        try:
            reply = await ctx.call_model(request)
        except ContextOverflowError as error:
            if not await _shrink(ctx, int(request.size * AFTER_SHRINKING)):
                raise InputError(
                    f"The task is too large for {ctx.model.info.name} even by itself. Shorten it, put the "
                    f"data in a file, or use a model with a larger window. {error}"
                ) from error
            conversation.window = int(request.size / conversation.characters_per_token)
            continue
        if reply.usage.input_tokens:
            conversation.characters_per_token = min(5.0, max(0.5, request.size / reply.usage.input_tokens))
        return reply


async def _shrink(ctx: RunContext, target: int) -> bool:
    """Bring the request towards `target` characters, and say whether it got clearly smaller."""
    conversation = ctx.conversation
    before = conversation.request().size
    fixed = before - _size(conversation.history)
    room = target - fixed
    history = cut = _cut_results(conversation.history, OLD_RESULT_CHARACTERS, spare=2)
    if _size(history) > room:
        history = await _summarise(ctx, history, room)
    summarised = history is not cut
    if _size(history) > room:
        last = history.messages[-1].size
        history = _cut_results(history, max(OLD_RESULT_CHARACTERS, room - _size(history) + last), spare=0)
    if fixed + _size(history) > before * 0.98:
        return False
    conversation.history = history
    ctx.emit(Compacted(before, fixed + _size(history), summarised))
    ctx.emit(Notice("The conversation was shortened to fit the model's context window."))
    return True


def _size(history: History) -> int:
    return sum(message.size for message in history.messages)


def _cut_results(history: History, limit: int, spare: int) -> History:
    def cut(message: Message) -> Message:
        if not message.answers or (len(message.text) <= limit and not message.images):
            return message
        return replace(
            message, text=paragraphs(shorten(_without_notes(message), limit), *map(str, message.notes)), images=()
        )

    split = len(history.messages) - spare
    return replace(history, messages=(*map(cut, history.messages[:split]), *history.messages[split:]))


async def _summarise(ctx: RunContext, history: History, room: int) -> History:
    """Fold all but the latest exchanges into the message that sets the task."""
    messages = history.messages
    budget = min(MAX_SUMMARY_CHARACTERS, max(200, (room - len(history.brief)) // 3))
    keep, kept_size = len(messages), 0
    for index in range(len(messages) - 1, history.task, -1):
        kept_size += messages[index].size
        if messages[index].role == "assistant":
            if kept_size > budget and keep < len(messages):
                break
            keep = index
    # After an earlier summary the task's message holds that summary too, and is folded with the rest.
    old = [
        replace(m, text=m.text.replace(history.brief, "")) if n == history.task else m
        for n, m in enumerate(messages[:keep])
    ]
    old = [message for message in old if message.text or message.actions]
    if sum(message.size for message in old) <= budget // 2:
        return history
    # Notes of earlier turns were about other tasks; this turn's are kept word for word.
    notes = tuple(dict.fromkeys(note for message in messages[history.task : keep] for note in message.notes))
    in_brief = tuple(note for note in notes if str(note) in history.brief)
    notes = tuple(note for note in notes if note not in in_brief)[-MAX_KEPT_NOTES:]
    summary = fenced(without_labels(await _summary(ctx, tuple(old), budget, room)), "text")
    text = paragraphs(history.brief, f"{prompt('summary_heading')}\n{summary}", *map(str, notes))
    task = Message("user", text, images=messages[history.task].images, notes=in_brief + notes)
    return History((task, *messages[keep:]), 0, history.brief)


def _without_notes(message: Message) -> str:
    return message.without_notes(message.notes).text


def _in_record(message: Message) -> str:
    """Output is fenced and named as such, so that it cannot pass for something that the user said."""
    text = _without_notes(message)
    if message.answers:
        return f"output of the code:\n{fenced(without_labels(text), 'text')}"
    return f"{message.role}: {replace(message, text=text).written_out.text}"


async def _summary(ctx: RunContext, old: tuple[Message, ...], budget: int, room: int) -> str:
    record = paragraphs(*map(_in_record, old))
    window = prices.context_window(ctx.reflector.info)
    limit = max(1000, min(room, 2 * window if window else room))
    try:
        summary = await ctx.ask(prompt("summary", words=budget // 8), shorten(record, limit), "summary")
    except ModelError as error:
        ctx.emit(Notice(f"No summary was written, so the middle of the conversation was dropped. {error}"))
        summary = ""
    return shorten(summary or record, budget)


def _limit_images(conversation: Conversation) -> None:
    """Past the limit the older half goes at once, so that the cache is not broken at every step."""
    history = conversation.history
    if sum(len(message.images) for message in history.messages) <= MAX_IMAGES:
        return
    messages, count = [], 0
    for number, message in reversed(list(enumerate(history.messages))):
        count += len(message.images)
        messages.append(replace(message, images=()) if count > MAX_IMAGES // 2 and number != history.task else message)
    conversation.history = replace(history, messages=tuple(reversed(messages)))
