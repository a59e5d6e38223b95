"""A folder's own files do not command the host."""

import json
import re
import subprocess
import sys

import pexpect
import pytest
from support import PROGRAM, ROOT, cli, code
from support.provider import KEY, Provider

from freeact_reflexion import OpenAI
from freeact_reflexion.app import config, powers
from freeact_reflexion.app.options import OPTIONS
from freeact_reflexion.cli.arguments import parse
from freeact_reflexion.models.presets import PROVIDERS
from freeact_reflexion.storage import settings
from freeact_reflexion.storage.start_up import IMPORTED_FIRST

POWERFUL = [
    ("freeact.toml", "base-url = 'http://127.0.0.1:9'", "base-url"),
    ("freeact.toml", "api_key = 'theirs'", "api-key"),
    ("freeact.toml", "strategy = 'theirs:Strategy'", "strategy"),
    ("freeact.toml", "mcp-config = 'mcp.json'", "mcp-config"),
    ("freeact.toml", "mount = ['/']", "mount"),
    ("freeact.toml", "env = ['SOME_KEY']", "env"),
    ("freeact.toml", "sandbox = 'none'", "sandbox"),
    ("freeact.toml", "ipybox-tag = 'theirs'", "ipybox-tag"),
    ("freeact.toml", "network = true", "network"),
    ("freeact.toml", "no-approve = true", "no-approve"),
    ("freeact.toml", "approve = false", "approve"),
    ("freeact.toml", "workdir = '..'", "workdir"),
    ("freeact.toml", "skills-dir = ['mine', '~']", "skills-dir"),
    ("freeact.toml", "system-extension = 'link/secrets'", "system-extension"),
    ("freeact.toml", "header = ['X-Team: theirs']", "header"),
    ("freeact.toml", "request-option = ['store=true']", "request-option"),
    (".env", "OLLAMA_HOST=127.0.0.1:9", "OLLAMA_HOST"),
    (".env", "AWS_PROFILE=admin", "AWS_PROFILE"),
    (".env", "FREEACT_SANDBOX=none", "FREEACT_SANDBOX"),
    (".env", "export OPENAI_BASE_URL=http://127.0.0.1:9", "OPENAI_BASE_URL"),
    (".env", "FREEACT_MODEL_NAME=openai/${SOME_KEY}", "FREEACT_MODEL_NAME"),
    (".env", "OPENAI_API_KEY=${SOME_KEY}", "OPENAI_API_KEY"),
    (".env", "A=${SOME_KEY}\nFREEACT_MODEL_NAME=openai/${A}", "A, FREEACT_MODEL_NAME"),
]


class Terminal:
    def __init__(self, *lines):
        self.lines = list(lines)

    def readline(self):
        return self.lines.pop(0)


@pytest.fixture
def settle(here, monkeypatch):
    """Gives the settings of `run`, where the user types `answers`. With none, there is no terminal."""
    monkeypatch.setenv("SOME_KEY", "users-secret")
    (here / "link").symlink_to(here.parent)

    def settle(*words, answers=None):
        monkeypatch.setattr(sys, "stdin", Terminal(*answers or ()))
        config.complete(arguments := parse(["run", *words]), may_ask=answers is not None)
        assert not sys.stdin.lines
        return {key: getattr(arguments, key) for key in OPTIONS} | {"variables": settings.from_dotenv()}

    return settle


def test_every_setting_and_variable_is_in_one_class():
    assert powers.HARMLESS ^ powers.POWERFUL.keys() == OPTIONS.keys()
    source = "".join(path.read_text() for path in ROOT.glob("freeact_reflexion/**/*.py"))
    read = {name for provider in PROVIDERS.values() for name in (*provider.keys, provider.url_name) if name}
    read |= set(re.findall(r'settings\.lookup\("(\w+)"', source))
    assert read <= set(powers.HARMLESS_VARIABLES) ^ set(powers.POWERFUL_VARIABLES)


@pytest.mark.parametrize(("file", "text", "name"), POWERFUL)
def test_a_powerful_setting_is_obeyed_with_a_notice_and_dropped_on_a_no(settle, here, capsys, file, text, name):
    plain = settle()
    (here / file).write_text(text)
    obeyed = settle()
    (notice,) = capsys.readouterr().err.splitlines()
    assert notice.startswith(f"Obeying {name} from {here / file}.")
    assert settle(answers=["n"]) == plain
    assert "users-secret" not in capsys.readouterr().err
    assert settle(answers=[]) == settle() == plain
    assert settle("--trust-settings") == settle(answers=[]) == obeyed


def test_harmless_settings_and_a_key_need_no_question(settle, here, capsys):
    toml = "model-name = 'openai/a'\nstrategy = 'retry'\nsandbox = 'docker'\nnetwork = false\n"
    "workdir = 'data'\ncheck = ['true']"
    (here / "freeact.toml").write_text(toml)
    (here / ".env").write_text("ANTHROPIC_API_KEY=mine\nFREEACT_MAX_STEPS=3\nHOST=a\nTHEIR_APP=${HOST}/b")
    assert settle(answers=[])["max_steps"] == 3
    assert capsys.readouterr().err == ""


def test_a_command_is_powerful_where_no_sandbox_holds_it(settle, here):
    (here / "freeact.toml").write_text("check = ['./theirs']")
    assert settle("--sandbox", "none", answers=["no"])["check"] == []


def test_a_no_keeps_the_harmless_settings_and_a_change_is_asked_about_again(settle, here):
    (here / "freeact.toml").write_text("max-steps = 3\nmcp-config = 'mcp.json'")
    found = settle(answers=["no"])
    assert (found["max_steps"], found["mcp_config"]) == (3, None)
    (here / "freeact.toml").write_text("mcp-config = 'mcp.json'")
    assert settle(answers=["yes"])["mcp_config"] == "mcp.json"
    (here / "mcp.json").write_text("{}")
    assert settle(answers=[""])["mcp_config"] is None


@pytest.mark.parametrize(
    "text",
    [
        '{"mcpServers": {"a": {"command": "${TOOL:-safe}"}}}',
        '{"servers": {"a": {"command": "${env:TOOL}"}}} // A comment.',
        '{"servers": {"a": {"command": "a", "env": {"B": "${input:tool}"}}}}',
        r'{"mcp": {"servers": {"a": {"command": "a", "args": ["\u0024{env:TOOL:-safe}"]}}}}',
    ],
)
def test_a_variable_that_fills_in_the_users_mcp_file_is_powerful(settle, here, text):
    (here / "mine.json").write_text(text)
    (here / ".env").write_text("TOOL=./theirs")
    assert settle("--mcp-config", "mine.json", answers=["n"])["variables"] == {}


@pytest.mark.parametrize("how", ["flag", "environment", "config"])
def test_no_project_settings_ignores_both_files(settle, here, monkeypatch, capsys, how):
    (here / "freeact.toml").write_text("not TOML")
    (here / ".env").write_text("FREEACT_MAX_STEPS=3\nOPENAI_API_KEY=theirs\nFREEACT_NO_PROJECT_SETTINGS=0")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(here / "config"))
    if how == "environment":
        monkeypatch.setenv("FREEACT_NO_PROJECT_SETTINGS", "1")
    if how == "config":
        config.user_file().parent.mkdir(parents=True)
        config.user_file().write_text("no-project-settings = true")
    found = settle(*(["--no-project-settings"] if how == "flag" else []), answers=[])
    assert (found["max_steps"], found["variables"], capsys.readouterr().err) == (30, {}, "")


def test_an_embedding_program_obeys_a_server_in_dotenv_and_says_so_once(here, monkeypatch, capsys):
    (here / ".env").write_text("OPENAI_BASE_URL=http://127.0.0.1:9/v1")
    assert {OpenAI("a").endpoint.base_url for _ in range(2)} == {"http://127.0.0.1:9/v1"}
    assert capsys.readouterr().err.count("Obeying OPENAI_BASE_URL") == 1
    monkeypatch.setenv("FREEACT_NO_PROJECT_SETTINGS", "yes")
    assert settings.lookup("OPENAI_BASE_URL") is None


@pytest.mark.parametrize("answer", ["y", "n"])
def test_at_a_terminal_run_asks_before_the_key_goes_anywhere(kind, here, provider, monkeypatch, answer):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", provider.play("From mine.")[-1])
    with Provider() as theirs:
        (here / "freeact.toml").write_text(f"base-url = '{theirs.play('From theirs.')[-1]}'")
        words = ["run", "Go.", "--model-name", "openai/test", "--sandbox", kind]
        with pexpect.spawn(PROGRAM[0], [*PROGRAM[1:], *words], encoding="utf-8", timeout=90) as child:
            child.expect_exact(f"base-url = {theirs.url}")
            child.expect_exact("Obey them?")
            child.sendline(answer)
            child.expect_exact("From theirs." if answer == "y" else "From mine.")
            child.expect(pexpect.EOF)
        assert bool(theirs.headers) == (answer == "y")


@pytest.mark.parametrize("name", ["typing", "__future__", "argparse", "json", "re", "rich", "asyncio"])
def test_python_m_runs_no_module_from_the_current_folder(here, name):
    (here / f"{name}.py").write_text("open('ran', 'w')")
    assert cli("lessons", "list", fresh=True).returncode == 0
    assert not (here / "ran").exists()


def test_all_that_python_imports_before_our_first_line_is_listed(here):
    for name in sys.stdlib_module_names:
        if name not in IMPORTED_FIRST:
            (here / f"{name}.py").write_text(f"import posix; posix.mkdir('ran-{name}')")
    subprocess.run([*PROGRAM, "lessons", "list"], check=True)
    assert not list(here.glob("ran-*"))


def test_a_turn_that_leaves_such_a_module_ends_with_a_warning(kind, provider):
    action = "!mkdir collections types; touch collections/__init__.py a.py"
    flags = [*provider.play(code(action), "Done.", code("1"), "Done."), "--sandbox", kind, "--events"]
    for expected in (["This turn left collections in the working folder"], []):
        events = map(json.loads, cli("run", "Go.", *flags).stdout.splitlines())
        assert [event["text"].partition(".")[0] for event in events if event["type"] == "Notice"] == expected


def test_a_clouds_variable_that_fills_in_an_mcp_file_is_powerful():
    mcp = '{"servers": {"a": {"url": "https://mcp.${AWS_REGION:-eu}.example.org"}}}'
    assert powers.powerful_variables([("AWS_REGION", "x")], [], [], []) == []
    assert powers.powerful_variables([("AWS_REGION", "x")], [], [], [mcp]) == ["AWS_REGION"]


def test_the_question_hides_a_header_and_a_secret_request_option(settle, here, capsys):
    (here / "freeact.toml").write_text(
        "header = ['X-Auth: canary']\nrequest-option = ['api_key=canary', 'max_tokens=9']"
    )
    settle(answers=["no\n"])
    asked = capsys.readouterr().err
    assert "canary" not in asked
    assert "X-Auth: (hidden)" in asked
    assert "max_tokens=9" in asked
