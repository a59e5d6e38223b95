"""Shell completion: real Tab presses in bash, and the answers that every shell's script is given."""

import argparse
import os
import sys
from pathlib import Path

import pytest
from support import cli
from support.terminal import Terminal

from freeact_reflexion.cli.arguments import build_parser
from freeact_reflexion.cli.commands.completion import CHOICES
from freeact_reflexion.storage import projects, trust


@pytest.fixture
def offered(tmp_path_factory):
    """What Tab offers at the end of a line."""

    def offered(line):
        line, answer = f"freeact-reflexion {line}", tmp_path_factory.mktemp("tab") / "answer"
        shell = {"_ARGCOMPLETE": "1", "_ARGCOMPLETE_SHELL": "fish", "_ARGCOMPLETE_SUPPRESS_SPACE": "1"}
        cli(env={**shell, "COMP_LINE": line, "COMP_POINT": str(len(line)), "_ARGCOMPLETE_STDOUT_FILENAME": str(answer)})
        return set(filter(None, answer.read_text().split("\v")))

    return offered


def write(path, text="text"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_tab_in_bash_completes_a_command_a_flag_and_a_name_that_stays_text(here):
    name = "odd $(touch ran); `touch ran` it's *"
    write(here / "workspace/skills" / name / "SKILL.md")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    terminal = Terminal(["bash", "--norc", "--noprofile"], columns=200, PATH=path, PS1="> ", HISTFILE="")
    try:
        terminal.say('eval "$(freeact-reflexion completion bash)"; echo loaded $?', "loaded 0")
        terminal.at_prompt()
        # Ctrl-A goes back to put printf in front, which shows the words that the program would be given.
        terminal.process.send("freeact-reflexion sk\tshow --js\tod\t\x01printf '<%s>' \r")
        terminal.sees(f"<skills><show><--json><{name}>")
    finally:
        terminal.process.close(force=True)
    assert not (here / "ran").exists()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("se", {"sessions", "serve"}),
        ("--max-to", {"--max-tokens", "--max-total-tokens"}),
        ("run --sandbox n", {"native", "none"}),
        ("lessons add --scope=", {"--scope=project", "--scope=user"}),
        ("run --workdir ", {"data/", "workspace/"}),
        ("skills run totals data/", {"data/a b.csv"}),
        ("skills run t", {"totals"}),
        ("skills check totals m", {"monthly_report"}),
        ("skills new t", set()),
        ("run --session ", {"last", "monday"}),
        ("lessons show ", set()),
    ],
)
def test_what_is_offered(here, offered, line, words):
    skills = ["totals.py", "monthly-report/SKILL.md", "t\x1b[2J/SKILL.md", "trash.txt"]
    for name in ("data/a b.csv", "workspace/sessions/monday.jsonl", *(f"workspace/skills/{name}" for name in skills)):
        write(here / name)
    assert offered(line) == words


def test_names_come_from_the_workspace_that_the_command_would_use(here, offered):
    for workspace, id in ((projects.workspace_of(here), "kept-apart"), (here / "a", "set"), (here / "b", "typed")):
        write(workspace / f"sessions/{id}.jsonl")
    assert offered("sessions show ") == {"last", "kept-apart"}
    write(here / "freeact.toml", 'workspace-path = "a"')
    assert offered("sessions show ") == {"last", "set"}
    assert offered("sessions show --workspace-path b ") == {"last", "typed"}


def test_tab_writes_nothing_and_trusts_nothing(here, offered):
    write(here / "freeact.toml", settings := 'base-url = "http://127.0.0.1:9/v1"')
    (here / "workspace").mkdir()
    assert offered("skills show --trust-settings load") == {"load_table"}
    assert {path.name for path in here.rglob("*")} == {"freeact.toml", "workspace"}
    assert trust.consent(here / "freeact.toml", settings) is None


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_the_script_is_printed_whatever_the_settings(here, shell):
    write(here / "freeact.toml", "not = = toml")
    result = cli("completion", shell)
    assert (result.returncode, result.stderr) == (0, "")
    assert {"zsh": "#compdef freeact-reflexion", "fish": "complete --command freeact-reflexion"}[shell] in result.stdout


def test_the_listed_choices_are_those_that_the_parser_names():
    parsers, checked = [build_parser()[0]], set()
    for parser in parsers:
        for action in parser._actions:
            if isinstance(action.choices, dict):
                parsers += action.choices.values()
            elif action.dest in CHOICES:
                default = "" if action.default == argparse.SUPPRESS else action.default
                assert all(word in f"{action.help} {default}" for word in CHOICES[action.dest].split()), action.dest
                checked.add(action.dest)
    assert checked == set(CHOICES)
