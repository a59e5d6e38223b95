"""Adds commands to the parser, with the flags that they share."""

import argparse
from collections.abc import Callable
from typing import Any

from ..app.options import GROUPS, OPTIONS, Option
from ..common.text import one_line


def add_family(top: Any, name: str, help: str) -> Any:
    return top.add_parser(name, help=help, description=help).add_subparsers(metavar="COMMAND", required=True)


def add_command(family: Any, name: str, handler: str, help: str, *groups: str, json: bool = False) -> Any:
    """Each of `groups` is a group's title, or some flags."""
    command = family.add_parser(name, help=help, description=help, usage="%(prog)s [ARGUMENTS] [OPTIONS]")
    command.set_defaults(handler=handler, json=False, version=False)
    if json:
        command.add_argument("--json", action="store_true", help="print one JSON value")
    command.add_argument("--debug", action="store_true", help="show tracebacks")
    command.add_argument(
        "--trust-settings", action="store_true", help="obey the settings files as they are now, without a question"
    )
    for title in ("--no-project-settings", *groups):
        group = command.add_argument_group(title) if title in GROUPS else command
        for option in GROUPS.get(title) or (o for o in OPTIONS.values() if f"--{o.name}" in title.split()):
            group.add_argument(f"--{option.name}", default=argparse.SUPPRESS, **_flag(option))
    return command


def _flag(option: Option) -> dict[str, Any]:
    shown = option.default not in (None, True)
    help = f"{option.help} (default: {option.default})" if shown else option.help
    if not option.metavar:
        return {"action": "store_true", "help": help}
    action = "append" if option.many else "store"
    return {"action": action, "metavar": option.metavar, "type": checked(option.convert), "help": help}


def checked(convert: Callable[[str], Any]) -> Callable[[str], Any]:
    def converted(text: str) -> Any:
        try:
            return convert(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(f"{one_line(repr(text), 60)} is not {error}") from None

    return converted
