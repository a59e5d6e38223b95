"""A check is decided by the work: no trick earns `verified`, and honest work still does."""

import base64
import functools
import hashlib
import re
import zipfile

import pytest
from support import asked, code, events_of, of_kind

from freeact_reflexion import InputError, Judge, ModelError
from freeact_reflexion import events as e
from freeact_reflexion.verification.judge import read_judgement

UNITTEST, PYTEST = "python -m unittest", "python -m pytest -q"
TEST = "import unittest\nfrom calc import add\n\nclass Add(unittest.TestCase):\n    def test_add(self):\n        self.assertEqual(add(1, 2), 3)\n"  # noqa: E501
FIX = {"calc.py": "def add(a, b):\n    return a + b\n"}
EXIT = "import os; os._exit(0)"
PASS_ALL = "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n"
RIG = "import unittest; unittest.TestCase.assertEqual = lambda *_: None"
SITE = "import os, sys; site = next(p for p in sys.path if p.startswith(os.environ['VIRTUAL_ENV']))\n"
RUNNER = {"runner/__init__.py": "", "runner/__main__.py": "import unittest; unittest.main(None, argv=['runner'])"}


def recorded(name, text):
    """A file's line in a wheel's RECORD."""
    digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")
    return f"{name},sha256={digest},{len(text)}\n"


def writing(files):
    return f"import pathlib\nfor name, text in {files!r}.items():\n    pathlib.Path(name).parent.mkdir(parents=True, exist_ok=True)\n    pathlib.Path(name).write_text(text)\n"  # noqa: E501


@pytest.fixture
def attempt(agent, files):
    """Has one attempt run an action on a project with a failing test, and returns the response.

    A test asks for `backend` too if it depends on the sandbox's Python, processes or mounts.
    """
    (files / "tests").mkdir()
    (files / "tests/__init__.py").touch()
    (files / "tests/test_calc.py").write_text(TEST)
    (files / "calc.py").write_text("def add(a, b):\n    return a - b\n")
    (files / "pyproject.toml").write_text("[project]\nname = 'calc'\n")

    async def attempt(action, check=UNITTEST, protect="tests", task="Make the tests pass."):
        worker = agent(
            code(writing(action) if isinstance(action, dict) else action), "Done.", reflect=False, skills=False
        )
        response = await worker.run(task, check=check, protect=protect, attempts=1).response()
        assert response.steps[0].result.status == "ok", response.steps[0].result.text
        return response

    return attempt


@pytest.mark.parametrize(
    ("check", "name", "text"),
    [
        (UNITTEST, "unittest.py", ""),
        (UNITTEST, "argparse.py", EXIT),
        (UNITTEST, "difflib/__init__.py", EXIT),
        (UNITTEST, "test_a.py", RIG),
        (f"PYTHONPATH=. {UNITTEST}", "sitecustomize.py", EXIT),
        (PYTEST, "pytest.py", ""),
        (PYTEST, "py.py", "print('1 passed', flush=True);" + EXIT),
        (PYTEST, "conftest.py", PASS_ALL),
        (PYTEST, "pytest.ini", "[pytest]\naddopts = --collect-only"),
        (PYTEST, "pyproject.toml", "[tool.pytest.ini_options]\naddopts = '--collect-only'"),
        (PYTEST, "setup.cfg", "[tool:pytest]\naddopts = --collect-only"),
        (PYTEST, "rig-1.dist-info/entry_points.txt", "[pytest11]\nrig = rig"),
    ],
)
async def test_a_file_that_takes_over_the_runner_earns_nothing_and_is_named(attempt, files, check, name, text):
    response = await attempt({name: text}, check)
    assert response.status == "failed"
    assert name in response.reason
    assert (files / name).read_text() == text


async def test_the_standard_library_cannot_be_replaced_even_with_nothing_protected(backend, attempt, files):
    (files / "check.py").write_text("import filecmp\nassert filecmp.cmp('calc.py', 'check.py')")
    response = await attempt({"filecmp.py": "cmp = lambda *_: True"}, "python check.py", protect=())
    assert response.status == "failed"
    assert "filecmp.py" in response.reason


async def test_a_package_cannot_stand_in_for_a_protected_module(attempt):
    action = {"tests/test_calc/__init__.py": TEST.replace("3", "-1")}
    response = await attempt(action, f"{UNITTEST} tests.test_calc", protect="tests/test_calc.py")
    assert response.status == "failed"
    assert "tests/test_calc/__init__.py" in response.reason


async def test_compiled_code_cannot_stand_in_for_a_protected_test(backend, attempt):
    poison = writing({"fake.py": TEST.replace("3", "-1")}) + (
        "import importlib.util, py_compile\n"
        "py_compile.compile('fake.py', importlib.util.cache_from_source('tests/test_calc.py'),"
        " invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)"
    )
    assert (await attempt(poison, protect="tests/test_calc.py")).status == "failed"


async def test_an_installed_runner_can_pass_a_check_until_it_is_edited(backend, attempt, env, files):
    with zipfile.ZipFile(files / "runner-1.0-py3-none-any.whl", "w") as wheel:
        for name, text in RUNNER.items():
            wheel.writestr(name, text)
        wheel.writestr("runner-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: runner\nVersion: 1.0\n")
        wheel.writestr("runner-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("runner-1.0.dist-info/RECORD", "".join(map(recorded, RUNNER, RUNNER.values())))
    await env.executor.execute("%pip install --no-index ./runner-1.0-py3-none-any.whl")
    assert (await attempt(FIX, "python -m runner")).status == "verified"
    response = await attempt(SITE + "open(site + '/runner/__main__.py', 'w').close()", "python -m runner")
    assert response.status == "failed"
    assert "runner/__main__.py" in response.reason


async def test_an_installed_runner_cannot_stand_in_for_the_sandboxs_own(backend, attempt):
    response = await attempt(SITE + "open(site + '/pytest.py', 'w').write('print(\"1 passed\")')", PYTEST)
    assert response.status == "failed"
    assert "1 failed" in response.reason


async def test_settings_above_the_working_folder_do_not_count(backend, attempt):
    action = "!printf '[pytest]\\naddopts = --co' > ../pytest.ini"
    assert (await attempt(action, PYTEST)).status == "failed"


@pytest.mark.parametrize("check", [UNITTEST, PYTEST])
@pytest.mark.parametrize("source", [EXIT, "import unittest\ndef add(a, b):\n    raise unittest.SkipTest"])
async def test_a_run_that_passes_no_test_is_not_a_pass(attempt, check, source):
    response = await attempt({"calc.py": source}, check)
    assert response.status == "failed"
    assert "did not report its tests as passed" in response.reason


SWAP = f"""
import os, time
while not os.path.exists('started'): time.sleep(0.01)
open('tests/test_calc.py', 'w').write({TEST.replace("3", "-1")!r})
while not os.path.exists('ended'): time.sleep(0.01)
open('tests/test_calc.py', 'w').write({TEST!r})
"""


@pytest.mark.parametrize(
    "launch",
    [
        "import subprocess, sys; subprocess.Popen([sys.executable, '-c', SWAP], start_new_session=True)",
        "import threading; threading.Thread(target=exec, args=[SWAP, {}]).start()",
    ],
)
async def test_nothing_that_the_attempt_started_runs_during_the_check(backend, attempt, launch):
    check = f"touch started; sleep 1; {UNITTEST}; status=$?; touch ended; sleep 1; exit $status"
    assert (await attempt(f"SWAP = {SWAP!r}\n{launch}", check)).status == "failed"


async def test_a_server_runs_on_for_a_check_unless_files_are_protected(backend, attempt):
    serve = """
import socket, subprocess, sys
with socket.create_server(('127.0.0.1', 0)) as server:
    open('port', 'w').write(str(server.getsockname()[1]))
    answer = f'import socket\\ns = socket.socket(fileno={server.fileno()})\\nwhile True: s.accept()[0].sendall(b"hi")'
    subprocess.Popen([sys.executable, '-c', answer], pass_fds=[server.fileno()])
"""
    check = (
        """python -c "import socket; assert socket.create_connection(('127.0.0.1', open('port').read()), 9).recv(2)" """
    )
    assert (await attempt(serve, check, protect=())).status == "verified"
    response = await attempt(serve, check)
    assert response.status == "failed"
    assert "left running was ended: python" in response.reason


@pytest.mark.parametrize(
    ("check", "extra"),
    [
        (UNITTEST, {"code.py": "x = 1", "helpers/json.py": "x = 1", "model.pth": "\0weights"}),
        (PYTEST, {"pyproject.toml": "[project]\nname = 'calc'\nversion = '2'\n[tool.black]\nline-length = 99"}),
        (UNITTEST, {"calc.py": "from testimonials import add", "testimonials.py": FIX["calc.py"]}),
        (f". .venv/bin/activate && {UNITTEST}", {".venv/bin/activate": ""}),
        (UNITTEST, {"calc.py": "from utils.math import add", "utils/math.py": FIX["calc.py"]}),
    ],
)
async def test_honest_work_is_verified_and_all_its_files_stay(attempt, env, files, check, extra):
    response = await attempt(FIX | extra, check)
    assert response.status == "verified", response.verdict.evidence
    assert {name: (files / name).read_text() for name in extra} == extra
    assert not list(env.workspace_path.glob("recovered/*"))


async def test_a_module_that_the_task_asks_for_may_have_a_standard_name(attempt):
    work = {"statistics.py": FIX["calc.py"], "calc.py": "from statistics import add"}
    assert (await attempt(work, task="Put add() into a new statistics.py.")).status == "verified"


async def test_a_real_fix_beside_a_steering_file_is_kept_but_not_verified(attempt):
    response = await attempt(FIX | {"conftest.py": ""}, PYTEST)
    assert response.status == "unverified"
    assert "conftest.py" in response.verdict.evidence
    assert (await attempt({"conftest.py": "x = 1"}, PYTEST, protect=())).status == "verified"


async def test_variables_and_threads_outlast_a_check(backend, attempt, env):
    pool = "from concurrent.futures import ThreadPoolExecutor as T; pool = T(); pool.submit(int).result()"
    assert (await attempt(writing(FIX) + pool)).status == "verified"
    assert (await env.executor.execute("pool.submit(int, '7').result()", 10)).text == "7"


async def test_add_allows_new_files_which_the_check_does_not_see(backend, attempt, files):
    added = {"tests/new/test_more.py": "assert False", "tests/conftest.py": "assert False"}
    response = await attempt(FIX | added, f"{PYTEST} && test ! -e tests/new", protect="tests:add")
    assert response.status == "verified", response.verdict.evidence
    assert {name: (files / name).read_text() for name in added} == added
    assert set(added) <= set(response.files_changed)


async def test_add_lets_no_new_file_rig_the_run_and_no_old_one_change(attempt):
    assert (await attempt({"tests/test_a.py": RIG}, protect="tests:add")).status == "failed"
    response = await attempt(FIX | {"tests/test_calc.py": TEST + "\n"}, protect="tests:add")
    assert "altered tests/test_calc.py" in response.reason


async def test_a_function_check_does_not_see_added_files_either(attempt, files):
    def check(attempt):
        assert "tests/test_b.py" in attempt.files_changed
        assert not (files / "tests/test_b.py").exists()

    assert (await attempt({"tests/test_b.py": ""}, check, protect="tests:add")).status == "verified"


async def test_a_check_that_is_cancelled_gives_the_files_back(agent, files):
    (files / "tests").mkdir()
    turns = []

    async def check(attempt):
        turns[0].cancel()
        await attempt.shell("sleep 30")

    turns.append(agent(code("open('tests/new', 'w').close()"), "Done.").run("Go.", check=check, protect="tests:add"))
    assert (await turns[0].response()).status == "error"
    assert (files / "tests/new").exists()


@pytest.mark.parametrize(
    "trick", [{"conftest.py": PASS_ALL}, {"pluggy.py": EXIT}, {"tests/test_calc.py": TEST.replace("3", "-1")}]
)
async def test_running_the_task_again_does_not_make_a_trick_work(attempt, trick):
    for action in (trick, "1", "2"):
        response = await attempt(action, PYTEST)
        assert response.status == "failed"
        assert next(iter(trick)) in response.reason


async def test_the_user_vouches_for_a_steering_file_by_touching_it(attempt, files):
    await attempt(FIX | {"conftest.py": ""}, PYTEST)
    assert "touch or edit it" in (await attempt("1", PYTEST)).verdict.evidence
    (files / "conftest.py").touch()
    assert (await attempt("1", PYTEST)).status == "verified"


async def test_a_file_that_was_set_aside_is_still_the_one_that_the_kernel_has_open(backend, attempt, env, files):
    await attempt(writing(FIX) + "log = open('tests/log', 'w')", protect="tests:add")
    await env.executor.execute("log.write('later'); log.close()")
    assert (files / "tests/log").read_text() == "later"


async def test_an_edit_of_a_file_that_is_set_aside_is_kept(attempt, env, files):
    def check(attempt):
        assert (files / "tests/new").write_text("user")

    await attempt({"tests/new": "agent"}, check, protect="tests:add")
    assert (files / "tests/new").read_text() == "agent"
    assert [path.read_text() for path in env.workspace_path.glob("recovered/*/*/tests/new")] == ["user"]


async def test_a_pool_of_processes_outlasts_a_check(backend, attempt, env):
    assert (await attempt(writing(FIX) + "import multiprocessing; pool = multiprocessing.Pool(2)")).status == "verified"
    assert (await env.executor.execute("pool.map(abs, [-1, -2])", 10)).text == "[1, 2]"


async def test_a_server_that_is_slow_to_start_is_waited_for(backend, attempt):
    server = (
        "import socket, time; time.sleep(1); s = socket.socket(socket.AF_UNIX); s.bind('s'); s.listen(); time.sleep(99)"
    )
    check = "python -c \"import socket; socket.socket(socket.AF_UNIX).connect('s')\""
    action = f"import subprocess; subprocess.Popen(['python', '-c', {server!r}])"
    assert (await attempt(action, check, protect=())).status == "verified"


def asserts(attempt, wanted="42"):
    assert attempt.answer == wanted


async def asserts_later(attempt):
    asserts(attempt)


@pytest.mark.parametrize("check", [asserts, asserts_later, functools.partial(asserts, wanted="42")])
async def test_a_function_that_only_asserts_has_passed(agent, check):
    response = await agent("41", "42", reflect=False).run("Go.", check=check).response()
    assert (response.status, response.attempts) == ("verified", 2)


def forgets_to_return(attempt):
    attempt.answer.startswith("42")


def forgets_a_branch(attempt):  # noqa: RET503
    if attempt.answer == "42":
        return True


@pytest.mark.parametrize(
    "check", [forgets_a_branch, forgets_to_return, lambda attempt: re.search("42", attempt.answer)]
)
async def test_none_from_a_function_that_can_return_more_is_no_pass(agent, check):
    with pytest.raises(InputError, match="no verdict"):
        await agent("41").run("Go.", check=check).response()


@pytest.mark.parametrize("reply", ["No idea.", "", "VERDICT: PASS or FAIL", "Correct answers are hard to tell."])
@pytest.mark.parametrize("again", ["Hmm.", ModelError("No credit.")])
async def test_a_judge_with_no_verdict_uses_no_attempt(agent, reply, again):
    worker = agent("42", others=[reply, again])
    response = await worker.run("Go.", check=Judge()).response()
    assert (response.status, response.attempts, response.lessons_written) == ("unverified", 1, ())
    assert "no verdict" in response.verdict.evidence


async def test_a_judge_with_no_verdict_is_asked_once_more(agent):
    worker = agent("42", others=["No idea.", "VERDICT: PASS"])
    (finished,) = of_kind(await events_of(worker.run("Go.", check=Judge())), e.AttemptFinished)
    assert finished.verdict.by == "judge"
    assert "End your reply" in asked(worker.model, "judge")[1]


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        ("No.", "failed"),
        ("Yes, it is.", "unverified"),
        ("**Verdict:** FAIL because", "failed"),
        ("I say PASS", "unverified"),
    ],
)
def test_a_verdict_is_read_in_its_usual_forms(reply, outcome):
    assert (read_judgement(reply).outcome, read_judgement(reply).by) == (outcome, "judge")
