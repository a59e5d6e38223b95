"""Patches, held against the real `git apply`."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.git import commit, git, write

from freeact_reflexion.checkpoints import objects
from freeact_reflexion.checkpoints.history import FileHistory
from freeact_reflexion.checkpoints.patches import make_patch
from freeact_reflexion.storage.workspace import Workspace

NAMES = ["a", "b", "a b", " a", "b ", 'q"\\', "é\t\n", "-x", "a b/b", "dev/null", os.fsdecode(b"\xff")]
PATHS = st.lists(st.sampled_from(NAMES), min_size=1, max_size=2).map("/".join)
LINES = [b"x\n", b"y\n", b"x\r\n", b"\n", b"\r", b"z", b" \n", b"-- a\n", b"++ b\n", b"\\ x\n", b"@@\n", b"\xff\x0c\n"]
TEXTS = st.lists(st.sampled_from(LINES) | st.integers(0, 30).map(b"%d\n".__mod__), max_size=25).map(b"".join)
CONTENTS = TEXTS | st.binary(max_size=200).map(b"\0".__add__)
FILES = st.tuples(st.sampled_from(["file", "program"]), CONTENTS)
# Git cannot turn a link into a folder if the link leads to itself, or to a folder with the same names.
LINKS = st.tuples(st.just("link"), PATHS.map("{}.target".format).map(os.fsencode))
TREES = st.dictionaries(PATHS, FILES | LINKS, max_size=6)
EDITS = (
    st.sampled_from(["keep", "delete", "mode"])
    | FILES
    | LINKS
    | st.tuples(st.integers(0, 60), st.integers(0, 9), TEXTS)
)


def fill(root, tree):
    """Make `root` hold just this. Of a file and a folder with one name, the first wins."""
    shutil.rmtree(root, ignore_errors=True)
    root.mkdir(parents=True)
    for name, (kind, content) in tree.items():
        path = root / name
        if os.path.lexists(path) or any(above.is_symlink() or above.is_file() for above in path.parents):
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        if kind == "link":
            path.symlink_to(os.fsdecode(content))
        else:
            path.write_bytes(content)
            path.chmod(0o755 if kind == "program" else 0o644)


def tree_of(root):
    def describe(path):
        if path.is_symlink():
            return "link", os.fsencode(os.readlink(path))
        return "program" if path.stat().st_mode & 0o100 else "file", path.read_bytes()

    paths = (Path(folder, name) for folder, folders, files in os.walk(root) for name in folders + files)
    files = {path.relative_to(root).as_posix(): path for path in paths if path.is_symlink() or path.is_file()}
    return {name: describe(path) for name, path in files.items() if not name.startswith(".git/")}


def edited(tree, edits):
    for (name, (kind, content)), edit in zip(tree.items(), edits, strict=False):
        if edit == "keep" or (kind == "link" and edit != "delete" and len(edit) != 2):
            yield name, (kind, content)
        elif edit == "mode":
            yield name, ("file" if kind == "program" else "program", content)
        elif len(edit) == 3:
            start, length, text = edit
            yield name, (kind, content[:start] + text + content[start + length :])
        elif edit != "delete":
            yield name, edit


@contextlib.contextmanager
def recording(workdir):
    """Yields a function that gives the patch of what was done inside the block."""
    history = FileHistory(Workspace(Path(tempfile.mkdtemp(dir=Path.cwd()))), workdir, "session")
    history.look(acting=True)
    position = history.position
    yield lambda: make_patch(history, position)
    history.look()


@settings(max_examples=60)
@given(TREES, st.lists(EDITS, min_size=6, max_size=6), TREES, st.sampled_from(["", "sub", "a b/é"]))
def test_git_applies_any_patch_forwards_and_backwards(first, edits, added, below):
    root = Path(tempfile.mkdtemp(dir=Path.cwd())) / "project"
    clone = root.with_name("clone")
    fill(root / below, first)
    shutil.copytree(root, clone, symlinks=True)
    git(clone, "init", "--quiet", "--template=")
    if below:
        shutil.copytree(clone / ".git", root / ".git")
    before = tree_of(root)
    with recording(root / below) as patch:
        fill(root / below, added | dict(edited(first, edits)))
    git(clone, "apply", "--allow-empty", given=patch().content)
    assert tree_of(clone) == tree_of(root)
    assert not patch().left_out
    if all(kind != "link" for kind, _ in (*before.values(), *tree_of(root).values())):
        git(clone, "apply", "--allow-empty", "--reverse", given=patch().content)
        assert {name: file[1] for name, file in tree_of(clone).items()} == {n: f[1] for n, f in before.items()}


PATTERNS = st.sampled_from(
    ["a", "a/", "/a", "!a", "*", "!*/", "*.log", "!b.log", "a/*", "**/b", "a/**", "[ab]", "b ", "["]
)
IGNORE_FILES = st.dictionaries(
    st.sampled_from([".gitignore", "a/.gitignore", "a/b/.gitignore", ".git/info/exclude"]),
    st.lists(PATTERNS, max_size=3).map("\n".join),
)


@settings(max_examples=30)
@given(IGNORE_FILES, st.sampled_from(["", "a"]))
def test_a_patch_leaves_out_just_what_git_ignores(ignore_files, below):
    root = Path(tempfile.mkdtemp(dir=Path.cwd()))
    commit(root, {"a/tracked.log": "old"})
    write(root, ignore_files)
    names = ["a/tracked.log", "a/b.log", "a/a", "a/b/a", "a/b/b/c.log", "b", "c/a/d", "c/b.log"]
    names = [name for name in names if name.startswith(below)]
    with recording(root / below) as patch:
        write(root, dict.fromkeys(names, "new"))
    seen = git(root, "ls-files", "--modified", "--others", "--exclude-standard").decode().split()
    assert {str(Path(below, name)) for name in patch().files} == set(names).intersection(seen)


@pytest.mark.parametrize("applied_in", ["", "pkg"])
def test_the_patch_of_a_subfolder_applies_at_the_root_and_in_that_folder(here, applied_in):
    commit(here / "project", {"pkg/a.py": "1\n"})
    git(here, "clone", "--quiet", "project", "clone")
    with recording(here / "project/pkg") as patch:
        write(here / "project", {"pkg/a.py": "2\n"})
    git(here / "clone" / applied_in, "apply", given=patch().content)
    assert (here / "clone/pkg/a.py").read_text() == "2\n"
    assert patch().root == here / "project"


def test_a_working_folder_that_its_repository_ignores_is_a_root_of_its_own(here):
    commit(here, {"a.py": ""})
    write(here, {"workspace/.gitignore": "*", "workspace/files/data.csv": "1\n"})
    with recording(here / "workspace/files") as patch:
        write(here, {"workspace/files/data.csv": "2\n"})
    assert patch().content.startswith(b"diff --git a/data.csv b/data.csv\n")


def test_in_a_worktree_a_tracked_file_is_not_ignored(here):
    commit(here / "project", {".gitignore": "*.lock", "uv.lock": "1\n"})
    write(here / "project", {".git/info/exclude": "mine"})
    git(here / "project", "worktree", "add", "--quiet", "../tree")
    with recording(here / "tree") as patch:
        write(here / "tree", {"uv.lock": "2\n", "other.lock": "", "mine": ""})
    assert patch().files == ["uv.lock"]


def test_it_applies_where_git_converts_line_ends(here):
    commit(here / "project", {".gitattributes": "* text eol=crlf", "a.txt": "1\r\n2\r\n"})
    git(here, "clone", "--quiet", "project", "clone")
    with recording(here / "project") as patch:
        write(here / "project", {"a.txt": "1\r\n3\r\n"})
    git(here / "clone", "apply", given=patch().content)
    assert (here / "clone/a.txt").read_bytes() == b"1\r\n3\r\n"


def test_an_ignore_file_is_not_read_through_a_link_or_a_pipe(here):
    write(here, {"outside": "*", "project/sub/a": ""})
    with recording(here / "project") as patch:
        (here / "project/.gitignore").symlink_to(here / "outside")
        os.mkfifo(here / "project/sub/.gitignore")
        write(here / "project", {"sub/a": "new"})
    assert patch().files == [".gitignore", "sub/a"]


def test_what_a_patch_cannot_hold_is_named_unless_git_ignores_it(here, monkeypatch):
    monkeypatch.setattr(objects, "MAX_FILE_BYTES", 100)
    write(here / "project", {".gitignore": ".venv"})
    unstored = ["node_modules/x/index.js", ".venv/lib/python3.12/site-packages/x.py", "__pycache__/a.cpython-312.pyc"]
    with recording(here / "project") as patch:
        write(here / "project", {"a.py": "", "big": "x" * 101, ".GIT/x": "", **dict.fromkeys(unstored, "")})
    assert patch().files == ["a.py"]
    assert set(patch().left_out) == {"big", ".GIT/x", "node_modules"}


def test_a_few_edits_to_a_long_file_make_a_short_patch(here):
    lines = [f"{n}\n\n" for n in range(30_000)]
    write(here / "project", {"long": "".join(lines)})
    with recording(here / "project") as patch:
        write(here / "project", {"long": "".join(["first\n", *lines[:15_000], *lines[15_001:], "last\n"])})
    assert patch().content.count(b"\n") < 30
