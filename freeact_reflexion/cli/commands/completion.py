"""Shell completion: the script that a shell loads, and the answer when that script runs the program at a Tab press.

An answer only reads. It asks nothing, and writes to no workspace.
"""

import contextlib
import os
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import argcomplete

from ...errors import InputError
from ..argument_helpers import take_flags

Completer = Callable[..., Iterable[str]]

# By the argument's name. Some of these also take values of the user's own, so the parser has no list of them.
CHOICES = {
    "actions": "tool fenced",
    "language": "python rust javascript",
    "reasoning_effort": "none minimal low medium high xhigh max",
    "sandbox": "auto docker native none",
    "scorer": "same number exact words latex denotation judge",
    "solver": "code no-code",
    "strategy": "retry reflexion eval-refine tests best-of",
}
_FILES = ("FILE", "PATH", "PATH[:ro]", "DATASET")
_FOLDERS = ("DIR", "SOURCE")


def print_script(program: str, shell: str) -> None:
    print(argcomplete.shellcode([program], use_defaults=False, shell=shell))


def answer(parser: ArgumentParser) -> None:
    """Give the shell the words that fit at the cursor, and end the process."""
    _, prefix, _, typed, _ = argcomplete.split_line(os.environ["COMP_LINE"], int(os.environ["COMP_POINT"]))
    words = typed[1:]
    _add_completers(parser, words)
    if [*words, prefix][0].startswith("-"):
        parser = _commands(parser)["chat"]
    argcomplete.autocomplete(parser, always_complete_options=False, validator=_fits)


def _fits(word: str, prefix: str) -> bool:
    """Control characters would separate words for the script, or reach the terminal."""
    return word.startswith(prefix) and word.isprintable()


def _commands(parser: ArgumentParser) -> dict[str, ArgumentParser]:
    return next((action.choices for action in parser._actions if isinstance(action.choices, dict)), {})


def _add_completers(parser: ArgumentParser, words: list[str]) -> None:
    commands = _commands(parser)
    for command in commands.values():
        _add_completers(command, words)
    if commands:
        return
    name = parser.prog.partition(" ")[2]
    if name == "skills run":
        parser.add_argument("skill_arguments", metavar="FILE", nargs="*")
    for action in parser._actions:
        vars(action)["completer"] = _completer(name, action, words)


def _completer(command: str, action: Action, words: list[str]) -> Completer:
    metavar = str(action.metavar)
    if metavar in _FILES:
        return argcomplete.FilesCompleter()
    if metavar in _FOLDERS:
        return argcomplete.DirectoriesCompleter()
    if action.dest == "session" or (action.dest == "id" and command.startswith("sessions")):
        return partial(_stored, _session_ids, words)
    if action.dest in ("name", "names") and command != "skills new":
        return partial(_stored, _skill_names, words)
    choices = metavar.split("|") if "|" in metavar else CHOICES.get(action.dest, "").split()
    return argcomplete.ChoicesCompleter(action.choices or choices)


def _stored(names: Callable[[Namespace], list[str]], words: list[str], **_: Any) -> list[str]:
    """Names from the workspace that the command would use."""
    from ...app import config, folders

    with contextlib.suppress(InputError, OSError):
        flags = take_flags(words, "workspace", "--no-project-settings")[0]
        arguments = Namespace(**flags, handler="completion", trust_settings=False)
        given = config.complete(arguments, may_ask=False)
        arguments.workdir = None  # With one, Docker might be asked which sandbox would run.
        folders.settle(arguments, given, ask=None, tell=lambda notice: None)
        return names(arguments)
    return []


def _session_ids(arguments: Namespace) -> list[str]:
    from ...sessions.log import session_ids
    from ...storage.workspace import Workspace

    ids = session_ids(Workspace.at(arguments.workspace_path))
    return ["last", *reversed(ids)] if ids else []


def _skill_names(arguments: Namespace) -> list[str]:
    """From the folders' listings, since the library would parse each skill and write its index."""
    from ...skills.library import skill_folders
    from ...skills.skill import module_name
    from ...skills.skill_index import candidates
    from ...storage.workspace import Workspace

    libraries = skill_folders(Workspace.at(arguments.workspace_path), arguments.skills_dir)
    paths = (Path(path) for library in libraries for path, _ in candidates(library))
    return [module_name(path.name.removesuffix(".py")) for path in paths]
