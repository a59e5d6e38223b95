"""A check whose program cannot start."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import PROGRAM, asked, cli, code, events_of, of_kind
from support.git import commit, git, write
from support.terminal import Terminal

from freeact_reflexion import InputError
from freeact_reflexion.events import Notice
from freeact_reflexion.verification import preflight

FIX = code("open('rates.py', 'w').write('VAT = 0.2\\n');")
OBSTACLES = {
    ".venv/bin/pytest -q": "needs the interpreter /absent/bin/python",
    "cd sub && ../.venv/bin/pytest": "needs the interpreter /absent/bin/python",
    "CI=1 timeout 60 .venv/bin/python -m pytest": "is a link to /absent/bin/python",
    "source absent/bin/activate && pytest": "absent/bin/activate is not in the sandbox",
    "python -m absent_runner 2>&1 | tail": "has no module absent_runner",
    "true && absent-runner": "absent-runner is not in the sandbox",
    "python 'a check.py'": "a check.py is not in the sandbox",
    "./notes.txt": "cannot be executed",
}
STARTABLE = (
    "python -m unittest",
    "absent-runner || true",
    "if command -v absent-runner; then absent-runner; fi",
    "cp /bin/true made && ./made",
    "python - <<'END'\nabsent_runner = 1\nEND",
    "echo 'absent-runner && absent-runner'",
    "$SHELL -c true",
)


@pytest.fixture
def project(files):
    """Its virtual environment was made on a Python that the sandbox lacks."""
    commit(files, {"rates.py": "VAT = 2\n", "notes.txt": "", "sub/kept": "", ".gitignore": ".venv\n"})
    write(files, {".venv/bin/pytest": "#!/absent/bin/python\n"})
    (files / ".venv/bin/pytest").chmod(0o755)
    (files / ".venv/bin/python").symlink_to("/absent/bin/python")
    return files


async def test_just_the_checks_that_cannot_start_are_warned_of(backend, project, agent):
    for command, cause in {**OBSTACLES, **dict.fromkeys(STARTABLE, "")}.items():
        turn, warnings = agent("Done.", reflect=False).run("Go.", check=command, attempts=1), []
        try:
            async for event in turn.stream():
                warnings += [notice.text for notice in of_kind([event], Notice) if "cannot start" in notice.text]
        except InputError:
            assert cause, command
        assert [cause in text for text in warnings] == [True] * bool(cause), (command, warnings)


@given(st.text(alphabet="ab/. \n'\"\\|&;()<>=$#-2", max_size=30))
def test_any_command_is_read_without_an_error_and_gives_only_probes(command):
    for probe in preflight._probes(command):
        assert probe.split()[0] in ("program", "module", "file", "cd", ".", "source")


async def test_the_task_may_be_to_write_the_checks_program(agent):
    worker = agent(code("open('verify.py', 'w').write('pass');"), "Done.", skills=False)
    turn = worker.run("Write verify.py.", check="python verify.py")
    assert any("cannot start" in notice.text for notice in of_kind(await events_of(turn), Notice))
    assert "verify.py is not in the sandbox" in asked(worker.model)[0]
    assert (await turn.response()).status == "verified"


def test_the_work_is_kept_after_one_attempt_and_its_patch_applies(backend, project, provider, here):
    flags = [*provider.play(FIX, "Fixed."), "--sandbox", backend, "--check", ".venv/bin/pytest", "--diff", "fix.patch"]
    result = cli("run", "Fix the rate.", *flags)
    assert result.returncode == 2
    assert result.stderr.index("cannot start") < result.stderr.index("VAT = 0.2") < result.stderr.index("work is kept")
    assert len(provider.bodies) == 2
    assert cli("lessons", "list").stdout == "There are no lessons yet.\n"
    git(here, "clone", project, "fresh")
    git(here / "fresh", "apply", here / "fix.patch")
    assert (here / "fresh/rates.py").read_text() == (project / "rates.py").read_text() == "VAT = 0.2\n"


def test_at_a_terminal_a_no_calls_no_model(kind, project, provider):
    flags = [*provider.play("Unused."), "--sandbox", kind, "--check", "absent-runner"]
    terminal = Terminal([*PROGRAM, "run", "Fix it.", *flags])
    try:
        terminal.sees("Go on all the same?")
        terminal.process.send("n\r")
        terminal.sees("Nothing was done")
        assert (terminal.process.wait(), provider.bodies) == (2, [])
    finally:
        terminal.process.close(force=True)
