import contextlib
import ctypes
import itertools
import math
import os
import shutil
import stat
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.disk import Disk

from freeact_reflexion.checkpoints import objects
from freeact_reflexion.checkpoints.folder import MAX_DEPTH
from freeact_reflexion.checkpoints.history import FileHistory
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
    assert not history.restore(0).problems
    assert tree(root) == before
    assert not history.restore(end).problems
    assert tree(root) == after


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
    assert tree(root) == before
    assert tree(here / "outside") == outside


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
    assert not list(store.iterdir())
    assert (recovered / "a").read_text() == "same"


def test_the_users_repository_is_not_the_store(root):
    subprocess.run(["git", "init", "-q", root], check=True)
    history, before = history_of(root), tree(root / ".git")
    with acting(history):
        (root / "a").touch()
    assert history.restore(0).restored == ("a",)
    assert tree(root / ".git") == before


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
    assert (report.restored, list(report.problems)) == (("agent",), [".git"])
    assert tree(root / ".git") == before


def inodes(root):
    """The names that share a file."""
    names = {}
    for path in sorted(path for path in root.rglob("*") if path.is_file()):
        names.setdefault(path.stat().st_ino, []).append(path.name)
    return sorted(names.values())


@pytest.mark.parametrize(
    "action",
    ["echo new > a", "rm b", "rm a b", "cp a c; mv c b", "ln -f a copy", "mv a c; echo new > c", "rm a; ln copy a"],
)
def test_hard_links_are_undone_and_redone(root, action):
    subprocess.run("echo old > a; ln a b; cp a copy", shell=True, cwd=root, check=True)
    history, before = history_of(root), (tree(root), inodes(root))
    with acting(history):
        subprocess.run(action, shell=True, cwd=root, check=True)
    after, end = (tree(root), inodes(root)), history.position
    assert not history.restore(0).problems
    assert (tree(root), inodes(root)) == before
    assert not history.restore(end).problems
    assert (tree(root), inodes(root)) == after


def test_a_hard_link_outside_the_folder_is_left_and_reported(root, here):
    (root / "a").write_text("old")
    (here / "outside").hardlink_to(root / "a")
    history = history_of(root)
    with acting(history):
        (root / "a").write_text("new")
    assert "outside the working folder" in history.restore(0).problems["a"]
    assert [(root / "a").read_text(), (here / "outside").read_text()] == ["old", "new"]


def test_a_sparse_file_comes_back_sparse(root):
    with open(root / "sparse", "wb") as file:
        file.seek(20 * 2**20)
        file.write(b"middle")
        file.truncate(40 * 2**20)
    history, before = history_of(root), tree(root)
    with acting(history):
        (root / "sparse").unlink()
    history.restore(0)
    assert tree(root) == before
    assert (root / "sparse").stat().st_blocks < 100


@pytest.mark.parametrize(("depth", "is_reported"), [(150, False), (MAX_DEPTH + 5, True)])
def test_a_deep_tree_comes_back_or_is_reported(root, depth, is_reported):
    bottom = root.joinpath(*"d" * depth)
    bottom.mkdir(parents=True)
    (bottom / "file").write_text("old")
    history = history_of(root)
    with acting(history):
        (bottom / "file").write_text("new")
    assert bool(history.restore(0).problems) == is_reported
    assert (bottom / "file").read_text() == ("new" if is_reported else "old")


def without_roots_powers(work):
    """Root reads files of any mode. Capabilities belong to a thread, so a thread can do without."""

    def run():
        if os.geteuid() == 0:
            assert (
                ctypes.CDLL(None).capset(ctypes.create_string_buffer(struct.pack("Ii", 0x20080522, 0)), bytes(24)) == 0
            )
        work()

    with ThreadPoolExecutor(1) as thread:
        thread.submit(run).result()


def test_files_of_mode_000_are_restored_or_reported(root):
    def work():
        shell = partial(subprocess.run, shell=True, cwd=root, check=True)
        shell("echo old | tee open closed; mkdir shut; echo mine > shut/file; chmod 0 closed shut")
        history = history_of(root)
        with acting(history):
            shell("chmod 700 closed shut; echo new | tee open closed made; chmod 0 open closed made")
        assert set(history.restore(0).problems) == {"closed", "shut"}
        assert (root / "open").read_text() == "old\n"
        assert not (root / "made").exists()
        assert [stat.S_IMODE((root / name).stat().st_mode) for name in ("closed", "shut")] == [0, 0]
        (root / "shut").chmod(0o700)
        assert (root / "shut/file").read_text() == "mine\n"

    without_roots_powers(work)


def test_an_edit_that_the_agent_overwrote_is_recovered(root):
    history = history_of(root)
    for by_agent, by_user in (("one", "mine"), ("two", "mine too")):
        with acting(history):
            (root / "a").write_text(by_agent)
        (root / "a").write_text(by_user)
    report = history.restore(0)
    assert report.edited == ("a",)
    assert [(report.recovered / name).read_text() for name in ("earlier-edits-1/a", "a")] == ["mine", "mine too"]


def contents_under(*folders):
    paths = (Path(parent, name) for top in folders for parent, _, names in os.walk(top) for name in names)
    return {path.read_bytes() for path in paths if not path.is_symlink()}


def files_of(root):
    return {path: content for path, (mode, content) in tree(root).items() if mode[0] == "-"}


@settings(max_examples=300)
@given(
    OPERATIONS, st.lists(st.tuples(OPERATIONS, OPERATIONS), min_size=1, max_size=3), st.integers(0, 12), st.booleans()
)
def test_a_fault_at_any_write_loses_no_version_of_the_users(tmp_path_factory, earlier, rounds, writes, in_undo):
    root = tmp_path_factory.mktemp("files") / "work"
    root.mkdir()
    history, serial, users_versions = history_of(root), itertools.count(), set()

    def edit(operations):
        """Every write has a content of its own, so that a version can be looked for."""
        before = contents_under(root)
        apply(
            root,
            [
                (kind, path, f"v{next(serial)}." * 9 if kind == "write" else other)
                for kind, path, other in operations
                if kind != "forge"
            ],
        )
        return before, contents_under(root)

    def as_user(operations):
        before, after = edit(operations)
        users_versions.update(after - before)
        users_versions.difference_update(before - after)  # They deleted or overwrote those themselves.

    def restore(position, fails):
        known, old = contents_under(root, root.with_name("workspace")), files_of(root)
        with pytest.MonkeyPatch.context() as patch:
            disk = Disk(patch)
            patch.setattr(os, "mkdir", disk.failing_mkdir)
            disk.writes_left = writes if fails else math.inf
            history.restore(position)
        assert contents_under(root, recovered) <= known, "a file is torn"
        assert set(old.values()) <= contents_under(root, recovered)
        assert not history.restore(position).disk_full

    recovered = root.with_name("workspace") / "recovered"
    as_user(earlier)
    for by_agent, by_user in rounds:
        with acting(history):
            edit(by_agent)
        as_user(by_user)
    history.look()
    end, at_the_end = history.position, files_of(root)
    restore(0, fails=in_undo)
    assert users_versions <= contents_under(root, recovered)
    restore(end, fails=not in_undo)
    assert users_versions <= contents_under(root, recovered)
    assert files_of(root) == at_the_end
