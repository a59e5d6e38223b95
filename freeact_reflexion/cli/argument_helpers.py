"""Adds commands to the parser, with the flags that they share."""

import argparse
from collections.abc import Callable
from typing import Any

from ..app.options import GROUPS, OPTIONS, Option
from ..common.text import one_line
from ..errors import InputError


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
    _add_settings(command, "--no-project-settings", *groups)
    return command


def take_flags(words: list[str], *groups: str) -> tuple[dict[str, Any], list[str]]:
    """The settings of these groups that are among the words, and the other words."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    _add_settings(parser, *groups)
    try:
        flags, rest = parser.parse_known_args(words)
    except argparse.ArgumentError as error:
        raise InputError(f"{str(error)[0].upper()}{str(error)[1:]}.") from None
    return vars(flags), rest


def _add_settings(command: Any, *groups: str) -> None:
    for title in groups:
        group = command.add_argument_group(title) if title in GROUPS else command
        for option in GROUPS.get(title) or (o for o in OPTIONS.values() if f"--{o.name}" in title.split()):
            group.add_argument(f"--{option.name}", default=argparse.SUPPRESS, **_flag(option))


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
