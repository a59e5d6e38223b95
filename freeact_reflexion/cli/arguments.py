"""The commands and their flags. This is all that `--help` loads."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

from ..app.options import COUNT, GROUPS, OPTIONS, Option, number
from ..common.text import one_line
from ..errors import InputError

PROGRAM = "freeact-reflexion"
_AGENT = ("model", "workspace", "sandbox", "turn")
_BACKEND = "--sandbox --ipybox-tag"


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def parse(words: list[str]) -> argparse.Namespace:
    """`handler` names the function that carries the command out."""
    parser, commands = build_parser()
    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help")):
        words = ["chat", *words]
    if words[0] not in (*commands, "-h", "--help"):
        hint = _close(words[0], commands) or f' For a task, write: {PROGRAM} run "TASK"'
        raise InputError(f"There is no command {words[0][:40]!r}.{hint}")
    split = words.index("--") if words[:2] == ["skills", "run"] and "--" in words else len(words)
    arguments, rest = parser.parse_known_args(words[:split])
    arguments.words = [*rest, *words[split:]]
    if rest and arguments.handler != "skills.run":
        if not rest[0].startswith("-"):
            raise InputError(
                f"{rest[0]!r} was not expected. Put quotes round a text of several words, and options last."
            )
        flags = [f"--{option.name}" for group in GROUPS.values() for option in group]
        hint = _close(rest[0], [flag for flag in flags if flag != rest[0]]) if rest[0] not in flags else ""
        raise InputError(f"This command has no option {rest[0].partition('=')[0]}.{hint or ' See its --help.'}")
    return arguments


def build_parser() -> tuple[argparse.ArgumentParser, list[str]]:
    description = "A code agent that learns from its mistakes, and can take back what it did. With no command: chat."
    parser = _Parser(prog=PROGRAM, description=description, epilog="Options follow the command: try `run --help`.")
    top = parser.add_subparsers(metavar="COMMAND", required=True)

    chat = _command(top, "chat", "chat.main", "talk to the agent (the default)", *_AGENT, "chat")
    chat.add_argument("--version", action="store_true", help="print the version")
    run = _command(top, "run", "run.main", "do one task, and print its answer", *_AGENT, json=True)
    run.add_argument("task", metavar="TASK", nargs="?", help="what to do; - reads standard input")
    run.add_argument("--events", action="store_true", help="print every event as a line of JSON")
    run.add_argument("--batch", metavar="FILE", help="do many tasks: one a line, or JSONL or CSV with `task`")
    run.add_argument("--output", metavar="FILE", help="a batch's results (default: beside its file)")
    run.add_argument(
        "--concurrency", metavar="N", type=_checked(COUNT), help="tasks at once (default: 4, or 1 with --workdir)"
    )
    run.add_argument("--scheduler", metavar="ADDRESS", help="spread a batch over a Dask cluster")
    for command in (chat, run):
        resume = command.add_mutually_exclusive_group()
        resume.add_argument(
            "--continue", dest="session", action="store_const", const="last", help="resume the last session"
        )
        resume.add_argument("--session", metavar="ID", help="resume that session")

    _skills(_family(top, "skills", "the skill library"))
    _lessons(_family(top, "lessons", "what has been learnt"))
    _sessions(_family(top, "sessions", "past sessions"))
    _evaluation(_family(top, "eval", "measure a model and a strategy"))
    checked = ("model", "workspace", _BACKEND)
    _command(top, "doctor", "doctor.main", "what works on this machine, and how to fix the rest", *checked, json=True)
    build = _command(
        _family(top, "image", "the sandbox image"), "build", "build_image.build", "build the sandbox image"
    )
    build.add_argument("--ipybox-tag", metavar="IMAGE", help="its name")
    build.add_argument("--language", metavar="NAME", default="python", help="add rust or javascript")
    build.add_argument("--base", metavar="IMAGE", help="an image with Python to build on")
    build.add_argument("--with", dest="packages", metavar="PACKAGE", action="append", default=[], help="add a package")
    build.add_argument("--wheels", metavar="DIR", help="install from this folder alone")
    return parser, list(top.choices)


def _skills(family: Any) -> None:
    def named(name: str, help: str, *groups: str, json: bool = False) -> Any:
        command = _command(family, name, f"skills.{name}", help, "workspace", *groups, json=json)
        command.add_argument("name", metavar="NAME", help="the skill's name")
        return command

    _command(family, "list", "skills.list_all", "list the skills", "workspace", json=True)
    named("show", "show a skill's page and code", json=True)
    named("new", "start a skill, in the workspace or the first --skills-dir")
    check = _command(family, "check", "skills.check", "run skills' tests", "workspace", "sandbox", json=True)
    check.add_argument("names", metavar="NAME", nargs="*", help="the skills to check (default: all)")
    named("run", "call a skill with no model; further words are its arguments", "sandbox", json=True)
    named("confirm", "vouch for a skill")
    named("history", "list a skill's versions", json=True)
    named("revert", "go back to an earlier version").add_argument(
        "to", metavar="VERSION", nargs="?", type=_checked(COUNT), help="its number (default: the one before this)"
    )
    named("remove", "move a skill out of the library")


def _lessons(family: Any) -> None:
    def command(name: str, handler: str, help: str, json: bool = False) -> Any:
        return _command(family, name, f"lessons.{handler}", help, "--workspace-path", json=json)

    command("list", "list_all", "list the lessons", json=True)
    command("show", "show", "show a lesson and where it came from", json=True).add_argument(
        "id", type=_checked(COUNT), help="its number"
    )
    command("add", "add", "teach a lesson", json=True).add_argument(
        "text", metavar="TEXT", help="the lesson, in your words"
    )
    command("forget", "forget", "delete lessons").add_argument(
        "ids", metavar="ID", nargs="+", type=_checked(COUNT), help="their numbers"
    )
    command("export", "export", "write the lessons as JSON").add_argument(
        "--output", metavar="FILE", help="where to write them (default: standard output)"
    )
    command("import", "import_file", "add the lessons of an export").add_argument(
        "file", metavar="FILE", help="what `lessons export` wrote"
    )


def _sessions(family: Any) -> None:
    def named(name: str, help: str, json: bool = False) -> Any:
        command = _command(family, name, f"sessions.{name}", help, "workspace", json=json)
        command.add_argument("id", metavar="ID", help='an id, its end, or "last"')
        return command

    _command(family, "list", "sessions.list_all", "list the sessions", "workspace", json=True)
    named("show", "show a session", json=True)
    export = named("export", "write a session to a file")
    export.add_argument("--output", metavar="FILE", required=True, help="ending in .ipynb, .py, .md or .html")
    named("undo", "restore the files as they were before its last turn", json=True)
    named("redo", "take back an undo", json=True)


def _evaluation(family: Any) -> None:
    shared = ("model", f"--workspace-path {_BACKEND} --network --step-timeout --max-steps --attempts")
    run = _command(family, "run", "eval.run", "run a data set, or go on with a run", *shared, json=True)
    run.add_argument("dataset", metavar="DATASET", help="such as humaneval or gsm8k, a hub name, or a file")
    run.add_argument("--path", metavar="FILE", help="a local copy of the data set")
    run.add_argument("--arms", metavar="A,B", help="of single, retry, reflexion and memory (default: the first three)")
    run.add_argument("--sample", metavar="N", type=_checked(COUNT), help="only this many tasks, drawn by --seed")
    run.add_argument(
        "--seed",
        metavar="N",
        type=_checked(number(int, float("-inf"))),
        default=0,
        help="the seed of the sample (default: 0)",
    )
    run.add_argument("--solver", metavar="NAME", help="code, no-code or package.module:function")
    run.add_argument("--scorer", metavar="NAME", help="same, number, exact, words, latex, judge or module:function")
    run.add_argument("--oracle", action="store_true", help="let the true answers decide on retries; it is labelled")
    run.add_argument("--no-cache", action="store_true", help="neither read nor keep replies")
    run.add_argument("--output", metavar="DIR", help="the run's folder (default: in the workspace)")
    run.add_argument(
        "--concurrency", metavar="N", type=_checked(COUNT), help="tasks at once (default: 4, or 1 for a local model)"
    )
    run.add_argument("--scheduler", metavar="ADDRESS", help="spread the run over a Dask cluster")
    report = _command(family, "report", "eval.report", "a run's table, plot and CSV", "--workspace-path", json=True)
    report.add_argument("folder", metavar="DIR", nargs="?", help="(default: the workspace's latest run)")
    validate = _command(family, "validate", "eval.validate", "regrade a Reflexion results log", _BACKEND, json=True)
    validate.add_argument("file", metavar="FILE", help="the log, in JSON Lines")


def _family(top: Any, name: str, help: str) -> Any:
    return top.add_parser(name, help=help, description=help).add_subparsers(metavar="COMMAND", required=True)


def _command(family: Any, name: str, handler: str, help: str, *groups: str, json: bool = False) -> Any:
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
    return {"action": action, "metavar": option.metavar, "type": _checked(option.convert), "help": help}


def _checked(convert: Callable[[str], Any]) -> Callable[[str], Any]:
    def checked(text: str) -> Any:
        try:
            return convert(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(f"{one_line(repr(text), 60)} is not {error}") from None

    return checked


def _close(word: str, known: list[str]) -> str:
    import difflib

    return "".join(f" Did you mean {match}?" for match in difflib.get_close_matches(word, known, n=1, cutoff=0.7))
