"""The public names, signatures, flags and JSON fields are those in the snapshots, and are in the manual.

After an addition, FREEACT_TESTS_UPDATE=1 writes them again. test_promises.py holds them against each release's.
"""

import inspect
import json
import os
import re
import runpy
from pathlib import Path

import pytest
from support import ROOT, cli, code

import freeact_reflexion
from freeact_reflexion import evaluation, events, programming, telemetry
from freeact_reflexion.cli import utils
from freeact_reflexion.cli.arguments import build_parser
from freeact_reflexion.models.model_options import ModelOptions
from freeact_reflexion.programming import sync
from freeact_reflexion.run_options import RunOptions

MANUAL = set(re.findall(r"[\w-]+", " ".join(page.read_text() for page in ROOT.glob("docs/*.md"))))
UPDATE = os.environ.get("FREEACT_TESTS_UPDATE")
REFERENCE = runpy.run_path(str(ROOT / "docs/reference/generate.py"))
NOT_MADE_BY_USERS, members, signature = (REFERENCE[name] for name in ("NOT_MADE_BY_USERS", "members", "signature"))


def compare(name, lines, words):
    snapshot, text = Path(__file__).with_name(name), "".join(f"{line}\n" for line in lines)
    if UPDATE:
        snapshot.write_text(text)
    assert text == snapshot.read_text()
    undocumented = " ".join(sorted(set(words) - MANUAL))
    assert not undocumented, undocumented


def entries(prefix, value):
    if prefix in NOT_MADE_BY_USERS:
        yield prefix
    else:
        yield entry(prefix, value)
    for name in members(value) if inspect.isclass(value) else ():
        yield entry(f"{prefix}.{name}", getattr(value, name, None))


def entry(prefix, value):
    is_async = inspect.iscoroutinefunction(value)
    return f"{'async ' * is_async}{prefix}{signature(value) if callable(value) else ''}"


def test_python_names_and_signatures():
    kinds = [name for name, value in vars(events).items() if getattr(value, "__module__", "") == events.__name__]
    modules = {
        module: module.__all__ for module in (freeact_reflexion, programming, sync, evaluation, telemetry, utils)
    } | {events: kinds}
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


@pytest.mark.parametrize("version", [len(list(Path(__file__).parent.glob("workspace-*")))], ids=["newest"])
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
    printed["eval learning"] = json.loads(cli("eval", "report", stored / "evaluations/learning", "--json").stdout)
    lines = [f"{name}: {field}" for name, value in printed.items() for field in sorted(fields_of(value))]
    compare("json.txt", lines, (re.split("[ .]", line)[-1] for line in lines))
