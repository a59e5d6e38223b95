import contextlib
import os
import shutil
import stat
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from freeact_reflexion.checkpoints import objects
from freeact_reflexion.checkpoints.files import FileHistory
from freeact_reflexion.checkpoints.restoring import Restorer
from freeact_reflexion.storage.workspace import Workspace

PATHS = st.lists(st.sampled_from(["a", "b", "é \n"]), min_size=1, max_size=3).map("/".join)
KINDS = st.sampled_from(["write", "write", "folder", "folder", "delete", "rename", "link", "mode", "forge"])
OPERATIONS = st.lists(st.tuples(KINDS, PATHS, PATHS), max_size=12)


def apply(root, operations):
    for kind, first, second in operations:
        path = root / first
        with contextlib.suppress(OSError, RuntimeError):
            if not all((root / name).resolve().is_relative_to(root) for name in (first, second)):
                continue
            if kind == "write":
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(second)
            elif kind == "folder":
                path.mkdir(parents=True)
            elif kind == "delete":
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
            elif kind == "rename":
                path.rename(root / second)
            elif kind == "link":
                path.symlink_to(second)
            elif kind == "mode":
                path.chmod(0o500 + len(second))
            else:  # The same size and time, and other content.
                before = path.stat()
                path.write_bytes(b"?" * before.st_size)
                os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def tree(root):
    def content(path):
        return os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()

    paths = (root / folder / name for folder, folders, names in os.walk(root) for name in folders + names)
    return {path: (stat.filemode(path.lstat().st_mode), content(path)) for path in paths}


def history_of(root):
    return FileHistory(Workspace(root.with_name("workspace")), root, "session")


@contextlib.contextmanager
def acting(history):
    history.look(acting=True)
    yield history.position
    history.look()


@pytest.fixture
def root(here):
    (here / "work").mkdir()
    return here / "work"


@settings(max_examples=300)
@given(OPERATIONS, st.lists(OPERATIONS, min_size=1, max_size=3))
def test_any_changes_are_undone_and_redone_exactly(tmp_path_factory, earlier, actions):
    root = tmp_path_factory.mktemp("files") / "work"
    root.mkdir()
    apply(root, earlier)
    history, before = history_of(root), tree(root)
    for operations in actions:
        with acting(history):
            apply(root, operations)
    after, end = tree(root), history.position
    history = history_of(root)
    assert not history.restore(0).problems and tree(root) == before
    assert not history.restore(end).problems and tree(root) == after


def test_a_restore_follows_no_link_out_of_the_folder(root, here):
    (here / "outside").mkdir()
    for folder in (root / "data", here / "outside"):
        folder.mkdir(exist_ok=True)
        (folder / "a").write_text(folder.name)
    (root / "b").write_text("b")
    history, before, outside = history_of(root), tree(root), tree(here / "outside")
    with acting(history):
        shutil.rmtree(root / "data")
        (root / "data").symlink_to(here / "outside")
        (root / "b").unlink()
        (root / "b").hardlink_to(here / "outside/a")
    history.restore(0)
    assert tree(root) == before and tree(here / "outside") == outside


def test_what_could_not_be_stored_is_left_and_reported(root, monkeypatch):
    monkeypatch.setattr(objects, "MAX_FILE_BYTES", 10)
    (root / "was large").write_text("x" * 11)
    history = history_of(root)
    with acting(history):
        (root / "was large").write_text("small")
        (root / "is large").write_text("y" * 11)
    assert set(history.restore(0).problems) == {"was large", "is large"}
    assert [(root / name).read_text() for name in ("was large", "is large")] == ["small", "y" * 11]


def test_an_interrupted_restore_can_be_finished(root, monkeypatch):
    apply(root, [("write", "a/b", "1"), ("write", "b", "2")])
    history, before = history_of(root), tree(root)
    with acting(history):
        apply(root, [("delete", "a", "a"), ("write", "a", "3"), ("write", "b", "4")])
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Restorer, "_create", lambda *_: exit())
        history.restore(0)
    history_of(root).restore(0)
    assert tree(root) == before


def test_content_is_stored_once_and_pruning_spares_what_a_restore_replaced(root, here, monkeypatch):
    monkeypatch.setattr(objects, "MAX_STORE_BYTES", 0)
    history = history_of(root)
    with acting(history):
        apply(root, [("write", "a", "same"), ("write", "b", "same")])
    (store,) = here.glob("workspace/checkpoints/*/objects")
    assert len(list(store.iterdir())) == 1
    recovered = history.restore(0).recovered
    objects.Objects(store).prune(())
    assert not list(store.iterdir()) and (recovered / "a").read_text() == "same"


def test_the_users_repository_is_not_the_store(root):
    subprocess.run(["git", "init", "-q", root], check=True)
    history, before = history_of(root), tree(root / ".git")
    with acting(history):
        (root / "a").touch()
    assert history.restore(0).restored == ("a",) and tree(root / ".git") == before


def test_a_repository_that_was_used_since_is_left_alone(root):
    def commit(name):
        (root / name).touch()
        for words in (["init"], ["add", name], ["-c", "user.name=a", "-c", "user.email=a@b", "commit", "-m", name]):
            subprocess.run(["git", *words], cwd=root, check=True)

    commit("first")
    history = history_of(root)
    with acting(history):
        commit("agent")
    commit("user")
    before, report = tree(root / ".git"), history.restore(0)
    assert (report.restored, list(report.problems)) == (("agent",), [".git"]) and tree(root / ".git") == before
