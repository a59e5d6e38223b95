"""Checkpoints store no installed packages and no caches, and an undo neither loses them nor keeps quiet about them."""

import contextlib
import shutil
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import code
from support.git import write

from freeact_reflexion.checkpoints import folder
from freeact_reflexion.checkpoints.history import FileHistory
from freeact_reflexion.checkpoints.journal import CLOCK_LAG_NS
from freeact_reflexion.storage.workspace import Workspace

SITE = "lib/python3.12/site-packages"
UNSTORED = [
    *(f".venv/{SITE}/big/core.py", f".venv/{SITE}/six.py", ".venv/bin/activate", f"env/{SITE}/big/core.py"),
    *("node_modules/x/index.js", "web/node_modules/y/index.js", ".cache/model.bin", "__pycache__/notes.txt"),
]
STORED = ["main.py", "web/app.js", ".venv/pyvenv.cfg", f".venv/{SITE}/paths.pth", "env/pyvenv.cfg"]
PLACES = sorted({str(place) for path in (*UNSTORED, *STORED) for place in (Path(path), *Path(path).parents[:-1])})
NEW_PLACES = ["new", "web/new", "node_modules/new", f".venv/{SITE}/new.pth", "other/node_modules", "__pycache__/new"]


def project(root, paths=(*UNSTORED, *STORED)):
    """A history of a folder in which each file holds its own path."""
    write(root, {path: path for path in paths})
    time.sleep(1.5 * CLOCK_LAG_NS / 1e9)
    history = FileHistory(Workspace(root.with_name("workspace")), root, "session")
    history.look()
    return history


@contextlib.contextmanager
def acting(history):
    history.look(acting=True)
    yield history.position
    history.look()


def contents(root):
    return {path.relative_to(root).as_posix(): path.read_text() for path in root.rglob("*") if path.is_file()}


def do(root, kind, place, new_place):
    path = root / place
    if kind == "delete":
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    elif kind == "edit":
        path.write_text("edited")
    elif not (root / new_place).exists():
        (root / new_place).parent.mkdir(parents=True, exist_ok=True)
        path.rename(root / new_place) if kind == "move" else (root / new_place).write_text("made")


KINDS = st.sampled_from(["delete", "edit", "move", "move", "make"])


@settings(max_examples=60)
@given(st.lists(st.tuples(KINDS, st.sampled_from(PLACES), st.sampled_from(NEW_PLACES)), min_size=1, max_size=3))
def test_an_undo_loses_nothing_and_names_all_that_it_leaves(operations):
    root = Path(tempfile.mkdtemp(dir=Path.cwd())) / "project"
    history = project(root)
    before = contents(root)
    with acting(history) as position:
        for operation in operations:
            with contextlib.suppress(OSError):
                do(root, *operation)
    done = contents(root)
    report = history.restore(position)
    after = contents(root)
    named = tuple(f"{path}/" for path in report.problems)
    differing = {path for path, _ in before.items() ^ after.items()}
    assert not [path for path in differing if not f"{path}/".startswith(named)]
    assert set(UNSTORED).intersection(done.values()) <= set(after.values())


def test_they_take_no_room_and_do_not_count_as_entries(here, monkeypatch):
    monkeypatch.setattr(folder, "MAX_ENTRIES", 60)
    many = [f"{place}/p{n}/a.js" for n in range(40) for place in ("node_modules", f".venv/{SITE}", f".tox/py/{SITE}")]
    history = project(here / "project", [*many, *UNSTORED, ".mypy_cache/3.12/a.json", "main.py"])
    assert not history.problem
    assert not history.unstored()
    assert [path.read_text() for path in (history.store / "objects").rglob("*") if path.is_file()] == ["main.py"]


def test_an_undo_of_other_work_leaves_them_and_what_the_user_installs_without_a_word(here):
    root = here / "project"
    history = project(root)
    before = contents(root)
    with acting(history) as position:
        write(root, {"main.py": "edited", f".venv/{SITE}/new.pth": ""})
    time.sleep(1.5 * CLOCK_LAG_NS / 1e9)
    write(root, {"node_modules/mine/index.js": "mine"})
    time.sleep(1.5 * CLOCK_LAG_NS / 1e9)
    assert history.restore(position).problems == {}
    assert contents(root) == {**before, "node_modules/mine/index.js": "mine"}


@pytest.mark.parametrize("path", ["__pycache__/a.cpython-312.pyc", ".pytest_cache/v/cache/lastfailed"])
def test_what_a_tool_cached_during_the_work_is_removed(here, path):
    history = project(here / "project", [path, "__pycache__/other.cpython-312.pyc"])
    with acting(history) as position:
        write(here / "project", {path: "of the undone code"})
    assert history.restore(position).problems == {}
    assert list(contents(here / "project")) == ["__pycache__/other.cpython-312.pyc"]


def test_a_later_process_still_knows_what_was_changed_there(here):
    with acting(project(here / "project")) as position:
        write(here / "project", {"node_modules/x/index.js": "edited"})
    later = FileHistory(Workspace(here / "workspace"), here / "project", "session")
    assert list(later.restore(position).problems) == ["node_modules"]


def test_a_folder_that_is_tracked_whole_is_restored_back_to_that_moment(here):
    root = here / "project"
    history = project(root)
    with acting(history) as earlier:
        write(root, {".cache/model.bin": "edited"})
    time.sleep(1.5 * CLOCK_LAG_NS / 1e9)
    history.track_whole([".cache", "node_modules"])
    with acting(history) as position:
        write(root, {"node_modules/x/index.js": "edited"})
    assert history.restore(position).problems == {}
    assert (root / "node_modules/x/index.js").read_text() == "node_modules/x/index.js"
    assert list(history.restore(earlier).problems) == [".cache"]


async def test_what_pytest_caches_is_not_listed_as_changed(agent, files):
    (files / "test_a.py").write_text("def test_a():\n    assert 1 + 1 == 2\n")
    action = "open('notes.txt', 'w').write('x')\n!python -m pytest -q"
    response = await agent(code(action), "Done.").run("Run the tests.").response()
    assert (files / ".pytest_cache/v/cache/nodeids").exists()
    assert response.files_changed == ("notes.txt",)
