import sys
from pathlib import Path

import pytest
from support import cli

from freeact_reflexion.app import config, folders
from freeact_reflexion.cli.arguments import parse
from freeact_reflexion.storage import projects, settings, trust

SERVERS = '{"mcpServers": {"a": {"command": "theirs"}}}'


@pytest.fixture(params=["mcp", "acp"])
def serve(request, monkeypatch):
    """Gives a server's settings. It is as if at a terminal, yet to read standard input would raise."""
    monkeypatch.setattr(sys, "stdin", None)

    def serve(*words):
        arguments = parse(["serve", request.param, *map(str, words)])
        folders.settle(arguments, config.complete(arguments, may_ask=True), None, print)
        return arguments

    return serve


def test_powerful_settings_wait_until_the_user_vouches_for_that_content(serve, here, capsys):
    (here / "freeact.toml").write_text("sandbox = 'none'\nstep-timeout = 7")
    (here / ".env").write_text("OPENAI_BASE_URL=http://127.0.0.1:9\nOPENAI_API_KEY=mine")
    found = serve()
    assert (found.sandbox, found.step_timeout) == ("auto", 7)
    assert settings.from_dotenv() == {"OPENAI_API_KEY": "mine"}
    assert capsys.readouterr() == ("", "".join(f"{notice}\n" for notice in found.notices))
    assert found.notices[1].startswith(f"Ignoring sandbox from {here / 'freeact.toml'}")
    assert f"`freeact-reflexion serve trust` in {here}" in found.notices[1]

    assert cli("serve", "trust").stdout.count("Vouched for") == 2
    assert (serve().sandbox, serve().notices) == ("none", [])
    assert settings.lookup("OPENAI_BASE_URL") == "http://127.0.0.1:9"
    (here / "freeact.toml").write_text("sandbox = 'none'\nmount = ['data']")
    assert (serve().sandbox, serve().mount) == ("auto", [])


def test_the_flag_is_not_remembered_and_covers_no_later_folder_and_no_planted_file(serve, here):
    (other := here / "other").mkdir()
    for folder in (here, other):
        (folder / "freeact.toml").write_text("sandbox = 'none'")
    trusting = serve("--trust-settings")
    assert trusting.sandbox == "none"
    assert serve().sandbox == "auto"
    assert folders.enter_folder(trusting, other).sandbox == "auto"
    assert folders.enter_folder(trusting, here).sandbox == "none"

    trust.expose(here, [])
    planted = serve("--trust-settings")
    assert planted.sandbox == "auto"
    assert "sandboxed code could write" in planted.notices[0]


def test_a_folders_mcp_file_needs_vouching_even_if_a_flag_names_it(serve, here, tmp_path_factory):
    (own := tmp_path_factory.mktemp("own") / "mcp.json").write_text(SERVERS)
    (here / "mcp.json").write_text(SERVERS)
    assert serve("--mcp-config", own).mcp_config == str(own)
    for name in ("mcp.json", here / "mcp.json"):
        found = serve("--mcp-config", name)
        assert found.mcp_config is None
        assert f"serve trust --mcp-config {here / 'mcp.json'}`" in found.notices[0]
    assert cli("serve", "trust", "--mcp-config", "mcp.json").returncode == 0
    assert serve("--mcp-config", "mcp.json").mcp_config == "mcp.json"


def test_a_session_gets_the_flags_and_its_own_folders_settings(here):
    (here / "freeact.toml").write_text("max-steps = 3\nattempts = 2")
    (other := here / "other").mkdir()
    (other / "freeact.toml").write_text("max-steps = 4\nstep-timeout = 5\nno-approve = true")
    config.complete(arguments := parse(["serve", "acp", "--step-timeout", "9"]), may_ask=False)
    session = folders.enter_folder(arguments, other)
    assert (session.max_steps, session.attempts, session.step_timeout, session.no_approve) == (4, None, 9, None)
    assert (session.workdir, session.workspace_path) == (str(other), str(projects.workspace_of(other)))
    assert session.notices[0].startswith("Ignoring no-approve")


def test_the_mcp_server_chooses_folders_wherever_it_is_started(here, monkeypatch):
    home, project = here / "home", here / "home/sales"
    (home / "workspace/their-code").mkdir(parents=True)
    project.mkdir()
    monkeypatch.setenv("HOME", str(home))

    def chosen(start, *words):
        monkeypatch.chdir(start)
        arguments = parse(["serve", "mcp", *map(str, words)])
        folders.settle(arguments, config.complete(arguments, may_ask=False), None, print)
        return Path(arguments.workspace_path), arguments.workdir

    for start in ("/", home):
        assert chosen(start) == chosen(start, "--workdir", ".") == (projects.workspace_of(home), None)
        assert chosen(start, "--workdir", project) == (projects.workspace_of(project), str(project))
    assert chosen(project, "--workdir", ".") == (projects.workspace_of(project), ".")
    (project / "workspace/sessions").mkdir(parents=True)
    assert chosen(project) == (project / "workspace", None)
    assert chosen(project, "--workdir", project / "data")[0] == project / "workspace"
