"""The public names, signatures, flags and JSON fields are those in the snapshots, and are in the manual.

A released line is never changed or removed, though a signature may gain an optional argument. After
such an addition, FREEACT_TESTS_UPDATE=1 writes the snapshots again.
"""

import dataclasses
import inspect
import json
import os
import re
from pathlib import Path

from support import ROOT, cli, code

import freeact_reflexion
from freeact_reflexion import evaluation, events, programming
from freeact_reflexion.cli import utils
from freeact_reflexion.cli.arguments import build_parser
from freeact_reflexion.models.remote import ModelOptions
from freeact_reflexion.run_options import RunOptions

MANUAL = set(re.findall(r"[\w-]+", " ".join(page.read_text() for page in ROOT.glob("docs/*.md"))))
UPDATE = os.environ.get("FREEACT_TESTS_UPDATE")
NOT_MADE_BY_USERS = ("Executor", "Turn", "Model")
# Of these classes, only the named members are public.
PARTLY_PUBLIC = {
    "Executor": "execute reset get_module_sources",
    "Memory": "teach recall lessons forget",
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
}


def compare(name, lines, words):
    snapshot, text = Path(__file__).with_name(name), "".join(f"{line}\n" for line in lines)
    if UPDATE:
        snapshot.write_text(text)
    assert text == snapshot.read_text()
    undocumented = " ".join(sorted(set(words) - MANUAL))
    assert not undocumented, undocumented


def signature(function):
    """Annotations print differently from one Python to the next."""
    try:
        whole = inspect.signature(function)
    except ValueError:
        return "(...)"
    shown = [p.replace(annotation=p.empty) for p in whole.parameters.values() if p.name != "self" and p.name[0] != "_"]
    return str(inspect.Signature(shown))


def members(kind):
    listed = next((PARTLY_PUBLIC[base.__name__] for base in kind.__mro__ if base.__name__ in PARTLY_PUBLIC), None)
    if listed is not None:
        return listed.split()
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    own = [base for base in kind.__mro__ if base.__module__.startswith("freeact_reflexion")]
    return sorted({name for base in own for name in vars(base) if name[0] != "_" and name not in fields})


def entries(prefix, value):
    if prefix in NOT_MADE_BY_USERS:
        yield prefix
    else:
        yield entry(prefix, value)
    for name in members(value) if inspect.isclass(value) else ():
        yield entry(f"{prefix}.{name}", getattr(value, name))


def entry(prefix, value):
    is_async = inspect.iscoroutinefunction(value)
    return f"{'async ' * is_async}{prefix}{signature(value) if callable(value) else ''}"


def test_python_names_and_signatures():
    kinds = [name for name, value in vars(events).items() if getattr(value, "__module__", "") == events.__name__]
    modules = {module: module.__all__ for module in (freeact_reflexion, programming, evaluation, utils)} | {
        events: kinds
    }
    lines = []
    for module, names in modules.items():
        place = module.__name__.removeprefix("freeact_reflexion")
        lines += (
            line for name in sorted(names) for line in entries(f"{place}.{name}".lstrip("."), getattr(module, name))
        )
    lines += (f"{options.__name__}: {' '.join(options.__annotations__)}" for options in (ModelOptions, RunOptions))
    words = re.findall(r"\w+", re.sub(r"=[^,)]*|^\w+: ", "", "\n".join(lines), flags=re.MULTILINE))
    compare("python.txt", lines, set(words) - {"async"})


def test_commands_and_flags():
    parsers, lines = [build_parser()[0]], []
    for parser in parsers:
        words = [
            word for action in parser._actions for word in action.option_strings or [action.metavar or action.dest]
        ]
        lines.append(" ".join([f"{parser.prog}:", *(word for word in words if word not in ("-h", "--help"))]))
        parsers += (
            sub for action in parser._actions if isinstance(action.choices, dict) for sub in action.choices.values()
        )
    compare("commands.txt", lines, re.findall(r"--[\w-]+", " ".join(lines)))


def fields_of(value, path=""):
    if isinstance(value, list):
        return {field for item in value for field in fields_of(item, path)}
    if isinstance(value, dict):
        return {field for key, item in value.items() for field in (path + key, *fields_of(item, f"{path}{key}."))}
    return set()


def test_json_fields(stored, here, provider, kind):
    (here / "tasks.txt").write_text("Go.")
    row = {
        "task_id": "t",
        "prompt": "def f():",
        "entry_point": "f",
        "test": "def check(f): assert f()",
        "solution": " 0",
    }
    (here / "log.jsonl").write_text(json.dumps({**row, "is_solved": True}))
    sandbox = ["--sandbox", kind]
    model = [*provider.play(code("1 / 0"), "No.", "No."), *sandbox]
    commands = {
        "lessons list": [],
        "lessons show": [1],
        "lessons add": ["Be kind."],
        "skills list": [],
        "skills show": ["total_amount_column"],
        "skills history": ["total_amount_column"],
        "skills check": ["total_amount_column", *sandbox],
        "skills run": ["total_amount_column", "march.csv", *sandbox],
        "sessions list": [],
        "sessions show": ["last"],
        "sessions undo": ["last"],
        "eval report": [],
        "eval validate": ["log.jsonl", *sandbox],
        "doctor": [],
        "run": ["Sum the amount column of march.csv.", "--check", "true", *model],
        "run --batch": ["tasks.txt", *model],
    }
    printed = {name: json.loads(cli(*name.split(), *words, "--json").stdout) for name, words in commands.items()}
    lines = [f"{name}: {field}" for name, value in printed.items() for field in sorted(fields_of(value))]
    compare("json.txt", lines, (re.split("[ .]", line)[-1] for line in lines))
