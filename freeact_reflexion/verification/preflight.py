"""Looks whether a check's programs can start, without running the check.

Only the plain beginning of a command is read. Where it turns to variables or control flow, the rest is let be.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile

from ..checkpoints.dependencies import RUNNER_MODULES
from ..common.text import one_line
from ..core.context import RunContext

MAX_COMMAND = 10_000
_TOKEN = re.compile(r"""\d?[<>]+&?|&>|[|&;()\n]+|(?:[^\s'"\\|&;<>()]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+""", re.DOTALL)
_EXPANDS = re.compile(r"[$`*?\[{~#]")
_ASSIGNMENT = re.compile(r"\w+=")
_PYTHON = re.compile(r"(?:python|pypy)[\d.]*")
_CHANGES_THE_SHELL = {
    "!", "alias", "case", "eval", "exec", "export", "for", "function", "if", "pushd", "until", "while",
}  # fmt: skip
_PROBLEMS = {
    "absent": "{name} is not in the sandbox",
    "link": "{name} is a link to {detail}, which is not in the sandbox",
    "forbidden": "{name} cannot be executed in the sandbox",
    "interpreter": "{name} needs the interpreter {detail}, which cannot start in the sandbox",
    "module": "{detail} has no module {name}",
}

# Each function stops at the first obstacle, and prints its kind, its name and a detail on three lines.
_FUNCTIONS = r"""
stop() { printf '\nobstacle\n%s\n%s\n%s\n' "$1" "$2" "$3"; exit 0; }
file() { [ -e "$1" ] || stop absent "$1"; }
module() {
  "$1" -c 'import sys
here = sys.path.pop(0); import importlib.util; sys.path.insert(0, here)
sys.exit(0 if importlib.util.find_spec(sys.argv[1]) else 9)' "$2" >/dev/null 2>&1
  [ $? != 9 ] || stop module "$2" "$1"
}
starts() {
  case ${1##*/} in python*) "$1" -c '' >/dev/null 2>&1 ;; *) command -v -- "$1" >/dev/null ;; esac
}
program() {
  case $1 in */*) path=$1 ;; *) path=$(command -v -- "$1") || stop absent "$1" ;; esac
  case $path in */*) ;; *) return ;; esac
  [ -e "$path" ] || [ ! -L "$path" ] || stop link "$1" "$(readlink "$path")"
  file "$path"
  [ -f "$path" ] && [ -x "$path" ] && (: <"$path") 2>/dev/null || stop forbidden "$1"
  case ${1##*/} in python|python[0-9]*) starts "$path" || stop forbidden "$1"; return ;; esac
  [ "$(head -c 2 "$path" | tr -d '\0')" = '#!' ] || return
  { read -r first; read -r second; } <"$path"
  set -f; set -- "$1" "$2" ${first#??}
  interpreter=$3
  [ "${3##*/}" != env ] || interpreter=$4
  case $second in "'''exec' "*)  # How installers name an interpreter whose path is long, or has spaces.
    second=${second#* }; second=${second% \"\$0\"*}; second=${second#[\"\']}; interpreter=${second%[\"\']} ;;
  esac
  case $interpreter in ''|-*|*[\$=]*) return ;; esac
  starts "$interpreter" || stop interpreter "$1" "$interpreter"
  case ${interpreter##*/} in python*) [ -z "$2" ] || module "$interpreter" "$2" ;; esac
}
"""


@dataclass(frozen=True)
class Obstacle:
    """Why a check cannot start. `name` is the program, script or module, and `kind` a key of `_PROBLEMS`."""

    kind: str
    name: str
    detail: str = ""

    def __str__(self) -> str:
        return one_line(_PROBLEMS[self.kind].format(name=self.name, detail=self.detail))

    @property
    def is_of_the_environment(self) -> bool:
        """Whether Python or a test runner is missing, which no task is likely to ask for."""
        names = (self.name.rpartition("/")[2], self.detail.rpartition("/")[2] if self.kind == "interpreter" else "")
        return any(name in (*RUNNER_MODULES, "activate") or _PYTHON.fullmatch(name) for name in names)


async def find_obstacle(ctx: RunContext, command: str) -> Obstacle | None:
    if not (probes := list(_probes(command))):
        return None
    result, _ = await ctx.sandbox.shell("\n".join([_FUNCTIONS, *probes]), "", ctx.limits.step_timeout)
    found = re.search(rf"^obstacle\n({'|'.join(_PROBLEMS)})\n(.*)\n?(.*)\s*\Z", result.text, re.MULTILINE)
    return Obstacle(*found.groups()) if found else None


def may_run_own_files(ctx: RunContext, command: str) -> bool:
    """Whether looking for an obstacle may start a program that lies in the working folder."""
    return bool(ctx.sandbox.spec.python) or any("/" in p for p in _probes(command) if not p.startswith("file "))


def _probes(command: str) -> Iterator[str]:
    """Calls of `_FUNCTIONS`. After the first program, paths are let be, since that program may make them."""
    is_first = True
    for given, is_needed in _simple_commands(command[:MAX_COMMAND]):
        assigned = [word.partition("=")[0] for word in given if _ASSIGNMENT.match(word)]
        written = _unwrapped(given)
        if not written or "PATH" in assigned or written[0] in _CHANGES_THE_SHELL or _EXPANDS.search(written[0]):
            return
        program, *arguments = ("" if _EXPANDS.search(word) else "".join(shlex.split(word)) for word in written)
        if program in ("cd", ".", "source"):
            if not (arguments and arguments[0] and (program == "cd" or arguments[0].endswith("/activate"))):
                return
            yield from [shlex.join(["file", arguments[0]])] if program != "cd" and is_first and is_needed else []
            yield f"{shlex.join([program, arguments[0]])} >/dev/null 2>&1 || exit 0"
            continue
        if is_needed and (is_first or "/" not in program):
            name = program.rpartition("/")[2]
            yield shlex.join(["program", program, name if name in RUNNER_MODULES else ""])
            yield from _argument_probes(program, arguments, is_first, "PYTHONPATH" in assigned)
        if {"install", "sync"} & set(arguments):
            return
        is_first = False


def _argument_probes(program: str, arguments: list[str], is_first: bool, has_own_path: bool) -> Iterator[str]:
    """For the module or the script that an interpreter is given."""
    name = program.rpartition("/")[2]
    first, second, *_ = [*dropwhile(("-u", "-B", "-e").__contains__, arguments), "", ""]
    if _PYTHON.fullmatch(name) and first == "-m":
        module = second.partition(".")[0]
        if module and not has_own_path and (is_first or module in RUNNER_MODULES):
            yield shlex.join(["module", program, module])
    elif is_first and (_PYTHON.fullmatch(name) or name in ("sh", "bash")) and first and not first.startswith("-"):
        yield shlex.join(["file", first])


def _unwrapped(words: list[str]) -> list[str]:
    """Less the assignments and wrappers that come before the program."""
    words = list(dropwhile(_ASSIGNMENT.match, words))
    skipped = {"env": 1, "time": 1, "timeout": 2}.get(words[0], 0) if words else 0
    if not skipped:
        return words
    return [] if any(word.startswith("-") for word in words[1 : skipped + 1]) else _unwrapped(words[skipped:])


def _simple_commands(command: str) -> Iterator[tuple[list[str], bool]]:
    """The words of each, as written, and whether the whole command fails without it."""
    words: list[str] = []
    tokens = iter(_TOKEN.findall(command.strip().rstrip(";")))
    for token in tokens:
        if token in ("&&", "|", ";", "\n"):
            yield words, token in ("&&", "|") and "||" not in command
            words = []
        elif token[0] in "|&;()\n" and token != "&>":
            return
        elif re.fullmatch(r"\d?[<>]+&?|&>", token):
            next(tokens, None)
            if "<<" in token:  # The lines that follow are text.
                break
        else:
            words.append(token)
    yield words, True
