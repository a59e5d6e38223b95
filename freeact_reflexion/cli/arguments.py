"""The commands and their flags. This is all that `--help` loads."""

import argparse
import os
from itertools import takewhile
from typing import Any, NoReturn

from ..app.options import COUNT, GROUPS, number, one_of
from ..errors import InputError
from .argument_helpers import add_command, add_family, checked
from .skill_arguments import add_skill_commands

PROGRAM = "freeact-reflexion"
_AGENT = ("model", "workspace", "sandbox", "turn")
_BACKEND = "--sandbox --ipybox-tag"


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


class _PrintCompletion(argparse.Action):
    """Prints and exits, as `--help` does. A shell runs this as it starts, so no settings are read or asked about."""

    def __call__(self, parser: argparse.ArgumentParser, namespace: Any, shell: Any, flag: str | None = None) -> None:
        from .commands import completion

        completion.print_script(PROGRAM, shell)
        parser.exit()


def parse(words: list[str]) -> argparse.Namespace:
    """`handler` names the function that carries the command out."""
    if "_ARGCOMPLETE" in os.environ:  # The completion script sets it.
        from .commands import completion

        completion.answer(build_parser()[0])
    parser, commands = build_parser(
        may_repair=not {"--repair", "-h", "--help"}.isdisjoint(takewhile("--".__ne__, words))
    )
    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help")):
        words = ["chat", *words]
    if words[0] not in (*commands, "-h", "--help"):
        hint = _close(words[0], commands) or f' For a task, write: {PROGRAM} run "TASK"'
        raise InputError(f"There is no command {words[0][:40]!r}.{hint}")
    split = words.index("--") if words[:2] == ["skills", "run"] and "--" in words else len(words)
    arguments, rest = parser.parse_known_args(words[:split])
    arguments.words = [*rest, *words[split:]]
    if rest and arguments.handler != "skill_run.run":
        if not rest[0].startswith("-"):
            raise InputError(
                f"{rest[0]!r} was not expected. Put quotes round a text of several words, and options last."
            )
        flags = [f"--{option.name}" for group in GROUPS.values() for option in group]
        hint = _close(rest[0], [flag for flag in flags if flag != rest[0]]) if rest[0] not in flags else ""
        raise InputError(f"This command has no option {rest[0].partition('=')[0]}.{hint or ' See its --help.'}")
    return arguments


def build_parser(may_repair: bool = True) -> tuple[argparse.ArgumentParser, list[str]]:
    description = "A code agent that learns from its mistakes, and can take back what it did. With no command: chat."
    parser = _Parser(prog=PROGRAM, description=description, epilog="Options follow the command: try `run --help`.")
    top = parser.add_subparsers(metavar="COMMAND", required=True)

    chat = add_command(top, "chat", "chat.main", "talk to the agent (the default)", *_AGENT, "chat")
    chat.add_argument("--version", action="store_true", help="print the version")
    run = add_command(top, "run", "run.main", "do one task, and print its answer", *_AGENT, json=True)
    run.add_argument("task", metavar="TASK", nargs="?", help="what to do; - reads standard input")
    run.add_argument("--events", action="store_true", help="print every event as a line of JSON")
    run.add_argument("--diff", metavar="FILE", help="write the changes to files as a patch that `git apply` takes")
    run.add_argument("--batch", metavar="FILE", help="do many tasks: one a line, or JSONL or CSV with `task`")
    run.add_argument("--output", metavar="FILE", help="a batch's results (default: beside its file)")
    run.add_argument(
        "--concurrency", metavar="N", type=checked(COUNT), help="tasks at once (default: 4, or 1 with --workdir)"
    )
    run.add_argument("--scheduler", metavar="ADDRESS", help="spread a batch over a Dask cluster")
    for command in (chat, run):
        resume = command.add_mutually_exclusive_group()
        resume.add_argument(
            "--continue", dest="session", action="store_const", const="last", help="resume the last session"
        )
        resume.add_argument("--session", metavar="ID", help="resume that session")

    add_skill_commands(add_family(top, "skills", "the skill library"), may_repair)
    _lessons(add_family(top, "lessons", "what has been learnt"))
    _sessions(add_family(top, "sessions", "past sessions"))
    _evaluation(add_family(top, "eval", "measure a model and a strategy"))
    servers = add_family(top, "serve", "work inside another program, over standard input and output")
    add_command(
        servers, "mcp", "serve_mcp.main", "offer the sandbox and skills to an MCP client", "workspace", "sandbox"
    )
    add_command(servers, "acp", "serve_acp.main", "offer the agent to an editor", *_AGENT, "--approve --no-approve")
    add_command(
        servers, "trust", "vouch.main", "let the servers obey this folder's settings as they are now", "--mcp-config"
    ).set_defaults(trust_settings=True)
    examined = ("model", "workspace", _BACKEND)
    add_command(
        top, "doctor", "doctor.main", "what works on this machine, and how to fix the rest", *examined, json=True
    ).add_argument(
        "--live", action="store_true", help="make a few tiny calls to the model: text, a tool call, an image"
    )
    build = add_command(
        add_family(top, "image", "the sandbox image"), "build", "build_image.build", "build the sandbox image"
    )
    build.add_argument("--ipybox-tag", metavar="IMAGE", help="its name")
    build.add_argument("--language", metavar="NAME", default="python", help="add rust or javascript")
    build.add_argument("--base", metavar="IMAGE", help="an image with Python to build on")
    build.add_argument("--with", dest="packages", metavar="PACKAGE", action="append", default=[], help="add a package")
    build.add_argument("--wheels", metavar="DIR", help="install from this folder alone")
    purpose = "print the script that completes commands in your shell"
    top.add_parser("completion", help=purpose, description=purpose).add_argument(
        "shell", metavar="SHELL", choices=("bash", "zsh", "fish"), action=_PrintCompletion, help="bash, zsh or fish"
    )
    return parser, list(top.choices)


def _lessons(family: Any) -> None:
    def command(name: str, handler: str, help: str, json: bool = False) -> Any:
        return add_command(family, name, f"lessons.{handler}", help, "--workspace-path", json=json)

    command("list", "list_all", "list the rules and lessons", json=True)
    command("show", "show", "show a lesson and where it came from", json=True).add_argument(
        "id", type=checked(COUNT), help="its number"
    )
    add = command("add", "add", "teach a lesson or a rule", json=True)
    add.add_argument("text", metavar="TEXT", help="the lesson, in your words")
    add.add_argument("--always", action="store_true", help="make it a rule, which is shown in every turn")
    add.add_argument(
        "--scope", metavar="project|user", type=checked(one_of("project", "user")), help="user: in all your folders"
    )
    add.add_argument("--replaces", metavar="ID", type=checked(COUNT), help="the rule or lesson that it outdates")
    command("forget", "forget", "delete lessons").add_argument(
        "ids", metavar="ID", nargs="+", type=checked(COUNT), help="their numbers"
    )
    command("export", "export", "write the lessons as JSON").add_argument(
        "--output", metavar="FILE", help="where to write them (default: standard output)"
    )
    load = command("import", "import_file", "add the lessons of an export")
    load.add_argument("file", metavar="FILE", help="what `lessons export` wrote")
    load.add_argument("--no-rules", action="store_true", help="leave out its rules")


def _sessions(family: Any) -> None:
    def named(name: str, help: str, json: bool = False) -> Any:
        command = add_command(family, name, f"sessions.{name}", help, "workspace", json=json)
        command.add_argument("id", metavar="ID", help='an id, its end, or "last"')
        return command

    add_command(family, "list", "sessions.list_all", "list the sessions", "workspace", json=True)
    search = add_command(family, "search", "sessions.search", "find past turns", "workspace", json=True)
    search.add_argument("query", metavar="WORDS", nargs="+", help="words from a task or its answer")
    search.add_argument("--limit", metavar="N", type=checked(COUNT), default=10, help="the most turns (default: 10)")
    named("show", "show a session", json=True)
    export = add_command(family, "export", "sessions.export", "write a session to a file", "workspace")
    export.add_argument("id", metavar="ID", nargs="?", default="last", help='an id or its end (default: "last")')
    export.add_argument("--output", metavar="FILE", help="ending in .ipynb, .py, .md or .html")
    export.add_argument(
        "--report", action="store_true", help="a clean HTML page for a colleague (default file: report-ID.html)"
    )
    named("undo", "restore the files as they were before its last turn", json=True)
    named("redo", "take back an undo", json=True)


def _evaluation(family: Any) -> None:
    shared = ("model", f"--workspace-path {_BACKEND} --network --step-timeout --max-steps --attempts")
    run = add_command(family, "run", "eval.run", "run a data set, or go on with a run", *shared, json=True)
    run.add_argument("dataset", metavar="DATASET", help="such as humaneval or gsm8k, a hub name, or a file")
    run.add_argument("--path", metavar="FILE", help="a local copy of the data set")
    run.add_argument("--arms", metavar="A,B", help="of single, retry, reflexion and memory (default: the first three)")
    run.add_argument("--sample", metavar="N", type=checked(COUNT), help="only this many tasks, drawn by --seed")
    run.add_argument(
        "--seed",
        metavar="N",
        type=checked(number(int, float("-inf"))),
        default=0,
        help="the seed of the sample (default: 0)",
    )
    run.add_argument("--solver", metavar="NAME", help="code, no-code or package.module:function")
    run.add_argument(
        "--scorer", metavar="NAME", help="same, number, exact, words, latex, denotation, judge or module:function"
    )
    run.add_argument("--oracle", action="store_true", help="let the true answers decide on retries; it is labelled")
    run.add_argument("--user-rules", action="store_true", help="follow your own rules of the scope user")
    _keeping_a_run(run)
    run.add_argument("--scheduler", metavar="ADDRESS", help="spread the run over a Dask cluster")
    _learning(family)
    report = add_command(family, "report", "eval.report", "a run's table, plot and CSV", "--workspace-path", json=True)
    report.add_argument("folder", metavar="DIR", nargs="?", help="(default: the workspace's latest run)")
    validate = add_command(family, "validate", "eval.validate", "regrade a Reflexion results log", _BACKEND, json=True)
    validate.add_argument("file", metavar="FILE", help="the log, in JSON Lines")


def _learning(family: Any) -> None:
    about = "measure a model on real tables, and on recurring jobs after one correction"
    run = add_command(
        family, "learning", "eval_learning.run", about, "model", f"--workspace-path {_BACKEND}", json=True
    )
    run.add_argument("--estimate", action="store_true", help="only state the likely cost")
    run.add_argument("--only", choices=["questions", "jobs"], help="run one of the two parts")
    run.add_argument(
        "--half", choices=["reported", "tuning"], default="reported", help="of the material (default: reported)"
    )
    run.add_argument("--sample", metavar="N", type=checked(COUNT), help="questions (default: 60, or 30 for tuning)")
    run.add_argument("--families", metavar="A,B", help="only these recurring jobs")
    run.add_argument("--path", metavar="FILE", help="a local copy of WikiTableQuestions")
    _keeping_a_run(run)


def _keeping_a_run(run: Any) -> None:
    run.add_argument("--no-cache", action="store_true", help="neither read nor keep replies")
    run.add_argument("--output", metavar="DIR", help="the run's folder (default: in the workspace)")
    run.add_argument(
        "--concurrency", metavar="N", type=checked(COUNT), help="tasks at once (default: 4, or 1 for a local model)"
    )


def _close(word: str, known: list[str]) -> str:
    import difflib

    return "".join(f" Did you mean {match}?" for match in difflib.get_close_matches(word, known, n=1, cutoff=0.7))
