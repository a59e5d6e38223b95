"""Which workspace and working folder a command gets where the settings name none."""

import os
from pathlib import Path

import pytest
from support import cli

from freeact_reflexion import InputError
from freeact_reflexion.app import config, folders
from freeact_reflexion.cli.arguments import parse
from freeact_reflexion.storage import projects, trust
from freeact_reflexion.storage.workspace import Workspace


@pytest.fixture
def settle(here):
    """Gives where the state is kept, and the working folder. `said` has what the user was told or asked."""

    def settle(line, terminal=False, answer=True):
        arguments = parse(line.split())
        ask = (lambda question: settle.said.append(question) or answer) if terminal else None
        folders.settle(arguments, config.complete(arguments, may_ask=False), ask, settle.said.append)
        place = "apart" if arguments.workspace_path == str(projects.workspace_of(here)) else arguments.workspace_path
        return place, "." if arguments.workdir == str(here) else arguments.workdir

    settle.said = []
    return settle


@pytest.fixture
def chatted(here):
    projects.workspace_of(here).mkdir(parents=True)
    trust.expose(here, [])


@pytest.mark.parametrize(
    ("line", "terminal", "expected"),
    [
        ("", True, ("apart", ".")),
        ("--model-name openai/x --network off", True, ("apart", ".")),
        ("--workdir .", True, ("apart", ".")),
        ("run task --workdir . --sandbox native", False, ("apart", ".")),
        ("run task --workdir . --sandbox native --expose-private", False, ("workspace", ".")),
        ("run task --workdir . --sandbox docker", False, ("workspace", ".")),
        ("", False, ("workspace", None)),
        ("run task", True, ("workspace", None)),
        ("lessons list", True, ("workspace", None)),
        ("--workdir data", True, ("workspace", "data")),
        ("--workspace-path workspace", True, ("workspace", None)),
    ],
)
def test_in_a_new_folder(settle, line, terminal, expected):
    assert settle(line, terminal) == expected
    assert settle.said == []


@pytest.mark.parametrize(
    ("line", "workdir"),
    [("lessons list", None), ("sessions list", None), ("skills run x", "."), ("--continue", None), ("run x", None)],
)
def test_after_a_chat_other_commands_find_its_state(settle, chatted, line, workdir):
    assert settle(line) == ("apart", workdir)
    assert ("--workdir ." in "".join(settle.said)) == (line == "run x")


def test_a_folder_with_a_workspace_or_a_setting_for_one_keeps_it(settle, here, monkeypatch):
    (here / "workspace").mkdir()
    assert settle("", terminal=True) == ("workspace", None)
    (here / "workspace").rmdir()
    monkeypatch.setenv("FREEACT_WORKSPACE_PATH", "elsewhere")
    assert settle("", terminal=True) == ("elsewhere", None)


@pytest.mark.parametrize("command", ["skills list", "lessons list", "sessions list"])
def test_a_command_that_only_reads_makes_no_workspace(here, command):
    assert cli(*command.split()).returncode == 0
    assert not list(here.iterdir())


def test_a_later_workspace_counts_only_if_the_program_made_it(settle, chatted, here):
    (here / "workspace").mkdir()
    assert settle("lessons list") == ("apart", None)
    assert "./workspace is not used" in settle.said[0]
    (here / "workspace").rmdir()
    Workspace.at(None).create()
    assert settle("lessons list") == ("workspace", None)


@pytest.mark.parametrize("doubt", ["is your home folder", "holds your home folder", "over 1 GB", "over 3 files"])
def test_a_home_folder_or_a_huge_one_needs_a_yes(settle, here, monkeypatch, doubt):
    monkeypatch.setattr(folders, "MANY_ENTRIES", 3)
    if "home" in doubt:
        monkeypatch.setenv("HOME", str(here if doubt.startswith("is") else here / "me"))
    elif "GB" in doubt:
        Path("big").touch()
        os.truncate("big", 2 * 10**9)
    else:
        Path("a/b/c/d").mkdir(parents=True)
    with pytest.raises(InputError, match="Nothing was started"):
        settle("", terminal=True, answer=False)
    assert doubt in settle.said[0]
    assert settle("", terminal=True) == ("apart", ".")
