"""A skill's tests run under pytest, and only one that ran can pass."""

import base64
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import packaging
import pygments
import pytest
from support import why_no_native

from freeact_reflexion import execution_environment
from freeact_reflexion.skills import checking
from freeact_reflexion.skills.replays import Trial
from freeact_reflexion.skills.skill import read_skill
from freeact_reflexion.storage.workspace import Workspace

FILES = {
    "conftest.py": """
        import pytest
        @pytest.fixture
        def three(): return 3
    """,
    "given.txt": "given",
    "helper.py": "FOUR = 4",
    "test_pytest.py": """
        import asyncio, os, time, unittest
        from pathlib import Path
        import pytest
        from twice import twice

        @pytest.fixture(scope="module")
        def built():
            Path("built").touch(exist_ok=False)
        @pytest.fixture
        def bad_teardown():
            yield
            raise OSError("late")
        @pytest.fixture
        def test_data(): return 1

        class TestTwice:
            def test_right(self, three): assert twice(three) == 6
            def test_wrong(self): assert twice(1) == 3
        async def test_async_right(three): await asyncio.sleep(0)
        async def test_async_wrong(three): assert not await asyncio.sleep(0, "x")
        @pytest.mark.parametrize("n", [2, 3])
        def test_each(n): assert twice(n) == 4
        @pytest.mark.parametrize("n", [1, 2])
        def test_folder(built, n):
            Path("made").touch(exist_ok=False)
            assert Path("built").exists() and Path("given.txt").read_text() == "given"
            Path("given.txt").write_text("changed")
        def test_yields(three): yield
        async def test_async_yields(three): yield
        def test_returns_generator(three): return (1 / 0 for _ in "x")
        def test_teardown(bad_teardown): pass
        def test_no_fixture(absent): pass
        def test_skips(three): pytest.skip("not today")
        @pytest.mark.xfail
        def test_xfails(three): assert False
        def test_exits(three): os._exit(0)
        def test_exits_pytest(three): pytest.exit("enough", 0)
        def test_crashes(three): os.abort()
        def test_after_crashes(three): pass
        def test_twin(three): assert False
        def test_twin(three): pass
        class TestBuilt:
            def __init__(self): pass
            def test_never(self): pass
        class Checks:
            def test_unseen(self): assert False
        class Case(unittest.TestCase):
            def test_case(self): pass
            async def test_unawaited(self): assert False
    """,
    "test_released.py": """
        import os
        from pathlib import Path
        from helper import FOUR
        Path("at_import").touch(exist_ok=False)
        SEEN = []
        def check_all_is_fresh():
            SEEN.append(FOUR)
            assert SEEN == [4] and "LEFT" not in os.environ
            assert Path("at_import").exists() and Path("given.txt").exists()
            assert (Path(__file__).parents[1] / "SKILL.md").exists()
            os.environ["LEFT"] = "1"
        def test_first(): check_all_is_fresh()
        def test_second(unused=1): check_all_is_fresh()
    """,
    "test_leaves.py": "import sys\ndef test_a(): pass\nsys.exit(0)",
    "test_leaves_hard.py": "import os\ndef test_a(): pass\nos._exit(0)",
    "test_syntax.py": "def (",
    "deep/broken_test.py": "import not_there",
}


@pytest.fixture(scope="module")
async def check(tmp_path_factory, request):
    """Runs the tests of a skill that has these files, all in one sandbox."""
    kind = request.getfixturevalue("docker" if why_no_native() else "native")
    workspace = Workspace.at(tmp_path_factory.mktemp("checking"))
    folder = workspace.skills / "twice"
    async with (
        execution_environment(workspace_path=workspace.root, sandbox=kind) as env,
        env.executor.trial() as sandbox,
    ):

        async def check(files, source=""):
            shutil.rmtree(folder, ignore_errors=True)
            own = {"SKILL.md": "---\ndescription: Double.\n---\n", "scripts/twice.py": "def twice(n): return 2 * n"}
            for name, text in {**own, **{f"tests/{name}": text for name, text in files.items()}}.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(textwrap.dedent(text))
            return await checking.run_tests(Trial(sandbox, workspace, env.workdir), read_skill(folder), source)

        yield check


async def test_each_test_gets_its_true_outcome(check):
    results = await check(FILES)
    outcomes = {passed: {r.test for r in results if r.passed is passed} for passed in (True, None, False)}
    assert outcomes[True] == {
        *("import", "TestTwice::test_right", "test_async_right", "test_each[2]", "test_folder[1]", "test_folder[2]"),
        *("test_after_crashes", "test_twin", "Case::test_case", "test_first", "test_second"),
    }
    assert outcomes[None] == {"test_skips", "test_xfails", "test_twin", "Checks::test_unseen"}
    assert outcomes[False] == {
        *("TestTwice::test_wrong", "test_async_wrong", "test_each[3]", "test_yields", "test_async_yields"),
        *("test_returns_generator", "test_teardown", "test_no_fixture", "test_exits", "test_exits_pytest"),
        *("test_crashes", "TestBuilt::test_never", "Case::test_unawaited"),
        *("test_leaves.py", "test_leaves_hard.py", "broken_test.py", "tests"),
    }
    details = {result.test: result.detail for result in results}
    assert details["test_each[3]"] == "assert 6 == 4 in `def test_each(n): assert twice(n) == 4`"
    assert details["broken_test.py"] == "ModuleNotFoundError: No module named 'not_there'"
    assert details["test_no_fixture"] == "fixture 'absent' not found"
    assert details["test_skips"] == "not today"


async def test_a_skill_fails_if_every_test_is_skipped(check):
    results = await check({"test_a.py": "import pytest\npytest.importorskip('not_there')\ndef test_a(): pass"})
    assert [(r.test, r.passed) for r in results] == [("import", True), ("test_a.py", None), ("tests", False)]


async def test_a_conftest_cannot_drop_tests_in_silence(check):
    dropping = "def pytest_collection_modifyitems(items): items.clear()"
    _, result = await check({"conftest.py": dropping, "test_a.py": "def test_a(): pass"})
    assert (result.test, result.passed) == ("test_a", False)


async def test_a_broken_conftest_is_named(check):
    _, result = await check({"conftest.py": "1 / 0", "test_a.py": "def test_a(): pass"})
    assert "conftest.py does not load: ZeroDivisionError" in result.detail


async def test_a_test_that_hangs_fails_and_the_next_one_runs(check, monkeypatch):
    monkeypatch.setattr(checking, "SECONDS", 3)
    tests = "import time\nclass TestA:\n    def test_hangs(self): time.sleep(99)\n    def test_next(self): pass"
    _, hung, following = await check({"test_a.py": tests})
    assert hung.detail == "Timed out after 3 s during this test"
    assert following.passed


async def test_new_code_is_tested_even_if_a_test_looks_in_the_skills_folder(check):
    test = """
        import sys, pathlib
        sys.path.insert(0, str(pathlib.Path(__file__).parents[1] / "scripts"))
        from twice import twice
        def test_new(tmp_path): assert twice(1) == 7
    """
    _, result = await check({"test_a.py": test}, source="def twice(n): return 7")
    assert result.passed


async def test_a_skill_without_tests_does_not_start_pytest(check, monkeypatch):
    monkeypatch.delattr(checking.jobs, "has_pytest")
    monkeypatch.delattr(checking.jobs, "run_test_file")
    assert [result.test for result in await check({})] == ["import"]


def test_the_lent_pytest_needs_only_what_every_kernel_has(here):
    (here / "lent.zip").write_bytes(base64.b64decode(checking.pytest_archive()))
    (here / "kernel").mkdir()
    for module in (packaging, pygments):
        (here / "kernel" / module.__name__).symlink_to(Path(module.__file__).parent)
    (here / "test_a.py").write_text("async def test_a(): pass")
    command = [
        sys.executable,
        "-S",
        "-m",
        "pytest",
        "-p",
        "pytest_asyncio.plugin",
        "-o",
        "asyncio_mode=auto",
        "test_a.py",
    ]
    ran = subprocess.run(command, env={"PYTHONPATH": "lent.zip:kernel"}, capture_output=True, text=True)
    assert "1 passed" in ran.stdout
