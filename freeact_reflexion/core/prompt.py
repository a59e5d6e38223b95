"""What the acting model is told at the start of an attempt, as data that hooks can change."""

from dataclasses import dataclass, replace
from pathlib import Path

from ..common.notes import Note
from ..common.text import fenced, paragraphs
from ..events import Finding
from ..models.base import Image, Message, Model
from ..models.conversation import History
from ..prompts import prompt as template
from .answers import AnswerFormat
from .context import RunContext
from .describing import files_note


@dataclass(frozen=True)
class Instructions:
    """What the caller gave the turn, beside its task. `images` are the `image_files`, once they are loaded."""

    answers: AnswerFormat
    skill_sources: str
    system_extension: str
    image_files: tuple[Path, ...]
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class Example:
    """An exchange that is shown before the task, as if the model had had it.

    If it calls a saved function, `calls` names that. `taught` holds what the user had taught when it was made, and
    `rules` the ids of the rules that it follows.
    """

    messages: tuple[Message, ...]
    calls: str = ""
    taught: str = ""
    rules: tuple[int, ...] = ()


@dataclass(frozen=True)
class Prompt:
    """What the model is given at the start of an attempt.

    `system` holds the system prompt's paragraphs. Keep it the same across tasks, so that providers can cache it.

    The user message is `notes`, `retry_message`, `findings`, `task`, `reminders` and `answer_format`, in that order.
    A model pays most attention to what it reads last. `opening` comes before the whole conversation.
    """

    task: str
    system: tuple[str, ...]
    attempt: int = 1
    notes: tuple[Note, ...] = ()
    reminders: tuple[Note, ...] = ()
    retry_message: str = ""
    findings: tuple[Finding, ...] = ()
    answer_format: str = ""
    images: tuple[Image, ...] = ()
    example: Example | None = None
    opening: tuple[Message, ...] = ()

    def with_note(self, label: str, text: str) -> "Prompt":
        """This prompt, with one more note before the task."""
        return replace(self, notes=(*self.notes, Note(label, text)))


def build_prompt(ctx: RunContext, instructions: Instructions, attempt: int, retry_message: str) -> Prompt:
    """The prompt before any hook has seen it."""
    spec = ctx.sandbox.spec
    mounts = [ctx.sandbox.guest_path(mount.path) + " (read-only)" * mount.read_only for mount in spec.mounts]
    stubs = "\n\n".join(tool.stub() for tool in spec.tools if tool.listed == "prompt")
    running, failed = ", ".join(spec.mcp_servers), ", ".join(spec.failed_mcp_servers)
    system = [
        main_instructions(ctx.model, when_to_answer=template("check_result")),
        "" if spec.network else "There is no network.",
        f"More of the user's files are at: {', '.join(mounts)}." if mounts else "",
        f"These environment variables are set: {', '.join(spec.env)}." if spec.env else "",
        f"These functions are already defined in the kernel:\n{fenced(stubs)}" if stubs else "",
        template("mcp_servers", names=running) if running else "",
        f"These MCP servers did not start, so their tools are missing: {failed}." if failed else "",
        f"You can import these modules:\n{instructions.skill_sources}" if instructions.skill_sources else "",
        instructions.system_extension,
    ]
    return Prompt(
        ctx.task,
        tuple(filter(None, system)),
        attempt,
        retry_message=retry_message,
        answer_format=instructions.answers.instruction,
        images=instructions.images,
    )


def main_instructions(model: Model, when_to_answer: str, installed: str = "") -> str:
    """The first paragraph of `Prompt.system`."""
    how_to_act = template(f"act_{model.info.actions}")
    return template("system", how_to_act=how_to_act, when_to_answer=when_to_answer, installed=installed)


async def put_prompt(ctx: RunContext, prompt: Prompt) -> History:
    """Let the hooks change the prompt, and add it to the conversation. Return the history from before."""
    conversation, before = ctx.conversation, ctx.conversation.history
    prompt = await ctx.hooks.before_attempt(ctx, prompt)
    conversation.system, conversation.opening = paragraphs(*prompt.system), prompt.opening
    conversation.attempt = prompt.attempt
    conversation.begin(_as_message(prompt), prompt.example.messages if prompt.example else ())
    ctx.inbox.delivered = 0  # What the user has added follows the task each time that it is set.
    return before


def _as_message(prompt: Prompt) -> Message:
    about_files = files_note([finding.text for finding in prompt.findings])
    text = paragraphs(
        *map(str, prompt.notes),
        prompt.retry_message,
        "" if about_files in prompt.retry_message else about_files,  # A strategy may have passed on the same ones.
        prompt.task,
        *map(str, prompt.reminders),
        prompt.answer_format,
    )
    return Message("user", text, images=prompt.images, notes=(*prompt.notes, *prompt.reminders))
