"""Writes the references of the command line and the Python API from the code: `make reference`."""

import argparse
import dataclasses
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import freeact_reflexion
from freeact_reflexion import evaluation, events, programming, telemetry
from freeact_reflexion.app.options import GROUPS, OPTIONS
from freeact_reflexion.cli import utils
from freeact_reflexion.cli.arguments import build_parser
from freeact_reflexion.cli.chat.loop import COMMANDS
from freeact_reflexion.programming import sync

GENERATED = "This page is generated from the code by `make reference`."
COMMON_FLAGS = ("--help", "--debug", "--trust-settings", "--no-project-settings")

NOT_MADE_BY_USERS = ("Executor", "Turn", "Model", "RunContext", "Prompt", "Reply", "AttemptResult", "Sandbox", "Check")
# Of these classes, only the named members are public.
PARTLY_PUBLIC = {
    "Executor": "execute reset get get_module_sources",
    "Sandbox": "execute reset get_module_sources",
    "Check": "",
    "Memory": "teach recall rules lessons forget",
    "RemoteModel": "stream",
    "LocalModel": "stream close",
    "SandboxLimits": "",
    "Action": "",
    "Image": "url",
    "Message": "",
    "Request": "",
    "Language": "",
    "InternalTestingEnv": "tests step",
    "TestingEnv": "step",
    "ReflexionAgent": "step solve implementation passed",
    "RunContext": "task session run_id parent_id model reflector usage emit ask child",
    "Prompt": "task system attempt notes reminders retry_message with_note",
    "Reply": "message code usage",
    "AttemptResult": "number answer steps verdict findings is_revision with_findings",
}


def signature(function: Any) -> str:
    """A signature without its annotations, which print differently from one Python to the next."""
    try:
        whole = inspect.signature(function)
    except ValueError:
        return "(...)"
    shown = [p.replace(annotation=p.empty) for p in whole.parameters.values() if p.name != "self" and p.name[0] != "_"]
    return str(inspect.Signature(shown))


def members(kind: type) -> list[str]:
    """A class's public members, beyond the fields that its signature shows."""
    listed = next((PARTLY_PUBLIC[base.__name__] for base in kind.__mro__ if base.__name__ in PARTLY_PUBLIC), None)
    if listed is not None:
        return listed.split()
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    own = [base for base in kind.__mro__ if base.__module__.startswith("freeact_reflexion")]
    return sorted({name for base in own for name in vars(base) if name[0] != "_" and name not in fields})


def pages() -> dict[str, str]:
    return {"cli.md": _page(_command_line()), "api.md": _page(_python_api())}


def _page(blocks: Iterator[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(header: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    lines = [header, ("---",) * len(header), *rows] if rows else []
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def _command_line() -> Iterator[str]:
    yield "# Command line reference"
    yield f"{GENERATED} Every command also takes {', '.join(f'`{flag}`' for flag in COMMON_FLAGS)}."
    parsers = [build_parser()[0]]
    while parsers:
        parser = parsers.pop(0)
        families = [action.choices for action in parser._actions if isinstance(action.choices, dict)]
        parsers[:0] = [command for family in families for command in family.values()]
        if not families:
            yield from _command(parser)
    yield "## Settings"
    yield "Each is a flag, a `FREEACT_` variable and a key of a TOML file. See [Settings](../settings.md)."
    for title, options in GROUPS.items():
        yield f"### The {title} settings"
        rows = [
            (f"`--{o.name} {o.metavar}".strip() + "`", o.help + " (repeatable)" * o.many, _default(o.default))
            for o in options
        ]
        yield _table(("Flag", "Meaning", "Default"), rows)
    yield "## In the chat"
    yield _table(("Command", "Does"), [(f"`/{name}`", text) for name, text in COMMANDS.items()])


def _default(value: object) -> str:
    return "" if value in (None, True) else f"`{value}`"


def _command(parser: argparse.ArgumentParser) -> Iterator[str]:
    description = parser.description or ""
    yield f"## {parser.prog.partition(' ')[2]}"
    yield f"{description[0].upper()}{description[1:]}."
    actions = [action for action in parser._actions if not set(action.option_strings) & set(COMMON_FLAGS)]
    settings = {action.dest for action in actions if action.dest in OPTIONS and action.default == argparse.SUPPRESS}
    rows = [
        (f"`{' '.join([*a.option_strings, *filter(None, [a.metavar])]) or a.dest.upper()}`", a.help or "")
        for a in actions
        if a.dest not in settings
    ]
    yield _table(("Argument", "Meaning"), rows)
    whole = [title for title, options in GROUPS.items() if {option.key for option in options} <= settings]
    rest = [f"`--{o.name}`" for title in GROUPS if title not in whole for o in GROUPS[title] if o.key in settings]
    taken = [*(f"[{title}](#the-{title}-settings)" for title in whole), *rest]
    yield f"Settings: {', '.join(taken)}." if taken else ""


def _python_api() -> Iterator[str]:
    yield "# Python API reference"
    yield f"{GENERATED} All that it lists is public, and keeps working in later releases. Nothing else is."
    for module in (freeact_reflexion, events, programming, sync, evaluation, telemetry, utils):
        own = [name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        yield f"## {module.__name__}"
        for name in sorted(getattr(module, "__all__", own)):
            value = getattr(module, name)
            yield f"### {name}"
            yield "" if name in NOT_MADE_BY_USERS else f"`{_call(name, value)}`"
            yield _doc(value)
            if inspect.isclass(value):
                yield from _members(value)


def _members(kind: type) -> Iterator[str]:
    methods = [name for name in members(kind) if _is_described(getattr(kind, name, None))]
    attributes = [f"`{name}`" for name in members(kind) if name not in methods]
    defined = [name for base in kind.__mro__ for name in vars(base)]
    yield f"Attributes: {', '.join(attributes)}." if attributes else ""
    yield _table(("Member", "Meaning"), [_member(kind, name) for name in sorted(methods, key=defined.index)])


def _is_described(value: Any) -> bool:
    return inspect.isroutine(value) or isinstance(value, property)


def _member(kind: type, name: str) -> tuple[str, str]:
    value = getattr(kind, name, None)
    inherited = (_doc(vars(base)[name]) for base in kind.__mro__ if name in vars(base))
    return f"`{_call(name, value)}`", next(filter(None, inherited), "").replace("\n\n", " ")


def _call(name: str, value: Any) -> str:
    return f"{'await ' * inspect.iscoroutinefunction(value)}{name}{signature(value) if callable(value) else ''}"


def _doc(value: Any) -> str:
    """Its own docstring, with each paragraph on one line. A dataclass without one makes up its signature."""
    text = inspect.cleandoc(value.__doc__ or "")
    return "" if re.match(r"\w+\(", text) else re.sub(r"(?<!\n)\n(?!\n)", " ", text)


if __name__ == "__main__":
    for file, content in pages().items():
        Path(__file__).with_name(file).write_text(content)
