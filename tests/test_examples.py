"""The examples, and the Python in the manual."""

import ast
import filecmp
import json
import re
import runpy
import socket
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import ROOT, cli, code
from support.provider import KEY, Say

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("evaluation/*.md")])
BLOCKS = [(page.name, block) for page in PAGES for block in re.findall(r"(?s)```python\n(.*?)```", page.read_text())]


@pytest.fixture(autouse=True)
def default_model(provider, monkeypatch, kind):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)


def differs_from_today(folder):
    files = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"]
    return filecmp.cmpfiles(folder, ROOT / "examples", files, shallow=False)[0] != files


@pytest.fixture(
    params=[ROOT / "examples", *filter(differs_from_today, ROOT.glob("tests/release/*/examples"))],
    ids=lambda path: "today" if path.parent == ROOT else path.parent.name,
)
def examples(request):
    """Today's, and each release's unless today's hold the same bytes."""
    return request.param


@pytest.fixture
def example(examples):
    def run(name, *words, stdin=""):
        return subprocess.check_output([sys.executable, examples / name, *words], input=stdin, text=True)

    return run


def last_output(body):
    return body["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("name", "actions", "printed"),
    [
        ("quickstart.py", ["import pandas; print(pandas.read_csv('sales.csv').revenue.sum())"], "20623"),
        ("host_tools.py", ["stock_level('desk') + stock_level('chair')"], "42"),
        ("reset_strategy.py", ["add_to_basket('coffee')", "add_to_basket('tea')"], "verified ['tea']"),
        ("custom_model.py", [], "42"),
        ("use_a_skill.py", ["from working_days import working_days as w; w('2026-03-02', '2026-03-13')"], "10"),
    ],
)
def test_an_example_runs(example, provider, name, actions, printed):
    left = iter(actions)
    provider.play(lambda body: last_output(body) if last_output(body).startswith("Output") else code(next(left)))
    assert example(name).strip().endswith(printed)


def test_the_hooks_example_is_short_vetoes_and_adds_a_note(provider):
    provider.play(
        code("import os; os.remove('old.log')"), code("import os; os.renames('old.log', 'archive/old.log')"), "Done."
    )
    path = ROOT / "examples/hooks.py"
    assert subprocess.check_output([sys.executable, path], text=True) == "('archive/old.log', 'old.log')\n"
    assert "Note (house rule)" in last_output(provider.actions[0])
    assert len(path.read_text().splitlines()) < 30


def test_the_example_skill_passes_its_tests_and_runs_with_no_model(examples, kind):
    library = ["--skills-dir", examples / "skills", "--sandbox", kind]
    assert cli("skills", "check", "working_days", *library).stdout.count("passed") == 3
    assert cli("skills", "run", "working_days", "2026-03-02", "2026-03-08", *library).stdout == "5\n"


def test_the_chat_example(example, provider, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", provider.url)
    provider.play(Say(code="6 * 7"), "Done.")
    assert "42" in example("chat.py", stdin="Go.\n")
    assert "def rgb_to_hsv" in provider.actions[0]["system"]


def test_the_programming_example(example, provider, here):
    row = {"task_id": "t", "prompt": 'def f():\n    "One."\n', "entry_point": "f", "test": "def check(f): assert f()"}
    (here / "tasks.jsonl").write_text(json.dumps(row))
    provider.critique = code("def f(): return 1\nassert f() == 1")
    assert example("programming_agent.py", "tasks.jsonl").endswith("t is solved\n")


def test_the_web_server_keeps_users_apart(examples, provider, here):
    def make_the_named_file(body):
        return "Done." if len(body["messages"]) > 2 else code(f"open({last_output(body).split()[-1]!r}, 'w')")

    provider.play(make_the_named_file)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def ask(user):
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/{user}", user.encode()) as reply:
            return json.loads(reply.readlines()[-1])["response"]["files_changed"]

    command = [sys.executable, "-u", examples / "web_server.py", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server, ThreadPoolExecutor() as pool:
        try:
            server.stdout.readline()
            assert list(pool.map(ask, ["ann", "bob"])) == [["ann"], ["bob"]]
        finally:
            server.terminate()
    assert [path.name for path in (here / "workspace/ann/files").iterdir()] == ["ann"]


@pytest.mark.parametrize(("page", "block"), BLOCKS, ids=[page for page, _ in BLOCKS])
async def test_python_in_the_manual_runs(provider, page, block):
    provider.play(lambda body: "42" if len(body["messages"]) % 4 == 0 else code("6 * 7"))
    running = eval(compile(block, page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), scope := {})
    if running:
        await running
    assert len(scope) > 1


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                titles = re.findall(r"(?m)^#+ (.*)", path.read_text())
                assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles], (
                    f"{page.name}: {anchor}"
                )


def test_the_references_are_current():
    reference = runpy.run_path(str(ROOT / "docs/reference/generate.py"))
    for name, text in reference["pages"]().items():
        assert (ROOT / "docs/reference" / name).read_text() == text, "Run `make reference`."
