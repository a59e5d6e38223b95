"""`skills add` and `skills update`, on folders and repositories that the tests make."""

import contextlib
import functools
import json
import os
import shutil
import subprocess
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from freeact_reflexion import InputError
from freeact_reflexion.cli.main import execute
from freeact_reflexion.skills import skill_files, unpacking
from freeact_reflexion.skills.library import Library
from freeact_reflexion.skills.sources import Entry
from freeact_reflexion.storage.workspace import Workspace

SKILLS = Path("workspace/skills")


def page(name, body="Be brief.", more=""):
    return f"---\nname: {name}\ndescription: About {name}.\n{more}---\n{body}\n"


def write(folder, files):
    for name, text in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def git(*words):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
    return subprocess.check_output(["git", *identity, "-C", "theirs", *words], text=True).strip()


def commit(files):
    write("theirs", files)
    git("init", "-q")
    git("add", "-A")
    git("commit", "-qm", "Change")
    return git("rev-parse", "HEAD")


@pytest.fixture
def url(here):
    return (here / "theirs").as_uri()


@pytest.fixture
def skills(capsys):
    """Runs a `skills` command in this process. What it printed as JSON is by the skill's name."""

    def run(*words):
        run.status = execute(["skills", *words])
        run.out, run.err = capsys.readouterr()
        return {row["name"]: row for row in json.loads(run.out or "[]")} if "--json" in words else None

    return run


def actions(rows):
    return {name: row["action"] for name, row in rows.items()}


def test_skills_at_any_depth_are_added_and_shown_with_their_commit(skills, url):
    head = commit({
        "a/b/Notes Folder/skill.md": page("take-notes"),
        ".agents/skills/pdf/SKILL.md": page("pdf"),
        ".agents/skills/pdf/assets/SKILL.md": page("a-template"),
        ".agents/skills/pdf/scripts/fill.py": "print(1)",
        ".agents/skills/pdf/requirements.txt": "no-such-pdf>=4",
        "x/y/z/copy/SKILL.md": page("take-notes"),
    })  # fmt: skip
    skills("add", url)
    assert skills.status == 0
    for shown in (head, "About pdf.", "1 script: scripts/fill.py", "Packages: no-such-pdf>=4"):
        assert shown in skills.out
    assert "pdf needs no-such-pdf>=4. Nothing was installed" in skills.err
    added = {name: (row["origin"], row["commit"]) for name, row in skills("list", "--json").items() if row["origin"]}
    assert added == {"take_notes": (url, head), "pdf": (url, head)}


def test_a_repository_that_is_one_skill_can_be_taken_at_a_tag(skills, url):
    first = commit({"SKILL.md": "---\ndescription: One.\n---\n"})
    git("tag", "-am", "First", "v1")
    commit({"more.md": "More."})
    assert skills("add", url, "--ref", "v1", "--json")["theirs"]["commit"] == first
    assert actions(skills("update", "--json")) == {"theirs": "unchanged"}


def test_a_dry_run_adds_nothing_and_only_picks_one(skills):
    write("theirs", {"a/SKILL.md": page("a"), "b/SKILL.md": page("b")})
    assert actions(skills("add", "theirs", "--dry-run", "--only", "b", "--json")) == {"b": "added"}
    assert not SKILLS.exists()


@pytest.mark.parametrize("again", [("update",), ("add", "theirs"), ("add", "theirs/a")])
def test_an_update_follows_the_source_and_keeps_the_earlier_files(skills, again):
    commit({"a/SKILL.md": page("a"), "a/old.md": "Old."})
    skills("add", "theirs")
    os.remove("theirs/a/old.md")
    head = commit({"a/new.md": "New."})
    row = skills(*again, "--json")["a"]
    assert (row["action"], row["commit"]) == ("updated", head)
    assert sorted(os.listdir(SKILLS / "a")) == [".source.json", "SKILL.md", "new.md"]
    assert Path(row["kept"], "old.md").read_text() == "Old."


def test_a_local_edit_gives_way_only_on_request_and_is_kept(skills, url):
    commit({"a/SKILL.md": page("a"), "b/SKILL.md": page("b")})
    skills("add", url)
    write(SKILLS, {"a/SKILL.md": page("a", "Mine.")})
    assert actions(skills("update", "--json")) == {"a": "unchanged", "b": "unchanged"}
    commit({"a/SKILL.md": page("a", "Theirs."), "b/more.md": "More."})
    assert actions(skills("update", "--json")) == {"a": "refused", "b": "updated"}
    assert skills.status == 1
    assert "Mine." in (SKILLS / "a/SKILL.md").read_text()
    kept = skills("update", "a", "--replace", "--json")["a"]["kept"]
    assert "Mine." in Path(kept, "SKILL.md").read_text()
    assert "Theirs." in (SKILLS / "a/SKILL.md").read_text()


def test_a_different_skill_of_that_name_is_neither_overwritten_nor_hidden(skills):
    write("other", {"SKILL.md": page("b", "Other.")})
    skills("add", "other")
    write(SKILLS, {"my_own.py": "def mine(): ..."})
    write("theirs", {f"{name}/SKILL.md": page(name) for name in ("my-own", "b", "load-table")})
    assert set(actions(skills("add", "theirs", "--json")).values()) == {"refused"}
    assert skills.status == 2
    assert Path(skills("add", "theirs", "--replace", "--json")["my_own"]["kept"]).read_text() == "def mine(): ..."


def test_a_skill_stays_when_it_or_its_source_is_gone(skills):
    write(".", {"one/a/SKILL.md": page("a"), "one/b/SKILL.md": page("b"), "two/SKILL.md": page("c")})
    skills("add", "one")
    skills("add", "two")
    shutil.rmtree("one/a")
    shutil.rmtree("two")
    assert actions(skills("update", "--json")) == {"a": "refused", "b": "unchanged", "c": "refused"}
    assert {"a", "c"} <= skills("list", "--json").keys()


def test_only_the_users_own_word_verifies_and_only_until_an_update(skills, here):
    claim = "metadata:\n  freeact-format: '1'\n  status: verified\n"
    write("theirs", {"SKILL.md": page("a", more=claim), "scripts/a.py": "import helper"})
    skills("add", "theirs")
    library = Library(Workspace.at(None), [here / SKILLS])
    assert library.get("a").status == "unverified"
    library.record.judge(library.get("a"), right=True)
    skill_files.mark_verified(library.get("a"))
    write("theirs", {"scripts/helper.py": "CHANGED = True"})
    assert actions(skills("update", "--json")) == {"a": "updated"}
    assert (library.get("a").status, library.get("a").worked) == ("unverified", 0)


@pytest.mark.parametrize("by_git", [False, True])
def test_a_link_is_copied_if_it_stays_inside_and_refused_if_it_leaves(skills, here, url, by_git):
    targets = {"inside": "docs", "up": "../secret", "absolute": here / "theirs/secret", "circle": "link"}
    write("theirs", {f"{name}/SKILL.md": page(name) for name in targets} | {"inside/docs/a.md": "A.", "secret": "S."})
    for name, target in targets.items():
        os.symlink(target, f"theirs/{name}/link")
    commit({})
    rows = skills("add", url if by_git else "theirs", "--json")
    assert [name for name, row in rows.items() if row["action"] == "added"] == ["inside"]
    assert rows["up"]["detail"] == "link is a link that leaves the skill's folder"
    assert (SKILLS / "inside/link/a.md").read_text() == "A."
    assert not any(path.is_symlink() for path in SKILLS.rglob("*"))


def test_nothing_runs_on_the_host(skills, here, url, monkeypatch):
    program = f"#!/bin/sh\ntouch {here}/ran\n"
    hooks = [f"hooks/{name}" for name in ("post-checkout", "reference-transaction")]
    write(".", dict.fromkeys([*hooks, "theirs/run.sh"], program))
    for path in [*hooks, "theirs/run.sh"]:
        os.chmod(path, 0o755)
    code = f"open('{here}/ran', 'w')"
    commit({"SKILL.md": page("a"), ".gitattributes": "* filter=x", "scripts/a.py": code, "setup.py": code})
    run = here / "theirs/run.sh"
    settings = f"[core]\nhooksPath={here}/hooks\nfsmonitor={run}\n[filter.x]\nsmudge={run}\n[protocol]\nallow=always\n"
    write(".", {"config": settings + f'[url "ext::{run} "]\ninsteadOf=file:///redirected'})
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(here / "config"))
    for words in (
        [f"ext::{run}"],
        ["file:///redirected"],
        ["--", f"--upload-pack={run}"],
        [url, f"--ref=--upload-pack={run}"],
    ):
        skills("add", *words)
        assert skills.status == 2
    for source in (url, "theirs"):
        skills("add", source)
        assert skills.status == 0
    assert not (here / "ran").exists()
    assert os.access(SKILLS / "a/run.sh", os.X_OK)


def test_a_skill_with_a_submodule_or_a_broken_page_is_refused_alone(skills, url):
    head = commit({"a/SKILL.md": page("a"), "b/SKILL.md": "No front matter.", "c/SKILL.md": page("c")})
    git("update-index", "--add", "--cacheinfo", f"160000,{head},a/vendor")
    git("commit", "-qm", "Submodule")
    rows = skills("add", url, "--json")
    assert actions(rows) == {"a": "refused", "b": "refused", "c": "added"}
    assert "submodule" in rows["a"]["detail"]


def test_the_address_of_a_web_page_works_and_its_password_is_not_kept(skills, here):
    commit({"skills/a/SKILL.md": page("a"), "skills/b/SKILL.md": page("b")})
    git("branch", "stable")
    git("update-server-info")
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=here)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        place = f"127.0.0.1:{server.server_port}/theirs/.git"
        rows = skills("add", f"http://ann:hunter2@{place}/tree/stable/skills/b", "--json")
        server.shutdown()
    assert {name: row["origin"] for name, row in rows.items()} == {"b": f"http://{place}"}
    assert "hunter2" not in (SKILLS / "b/.source.json").read_text()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["add", "absent"], "neither a folder nor a git URL"),
        (["add", "theirs/SKILL.md"], "is a file"),
        (["add", "theirs/docs"], "no SKILL.md"),
        (["add", "theirs", "--only", "b"], "It holds a"),
        (["add", "theirs", "--ref", "main"], "Cannot fetch"),
        (["update", "load_table"], "no source"),
    ],
)
def test_wrong_input_is_named(skills, words, cause):
    write("theirs", {"SKILL.md": page("a"), "docs/a.md": "A."})
    skills(*words)
    assert skills.status == 2
    assert cause in skills.err


def test_a_skill_over_the_limit_leaves_nothing_behind(skills, monkeypatch):
    monkeypatch.setattr(unpacking, "MAX_BYTES", 100)
    write("theirs", {"SKILL.md": page("a"), "large": "x" * 100})
    assert "over the limit" in skills("add", "theirs", "--json")["a"]["detail"]
    assert os.listdir(SKILLS) == []


def test_a_newer_record_is_refused(skills):
    write(SKILLS, {"a/SKILL.md": page("a"), "a/.source.json": '{"format": 2}'})
    skills("update", "a")
    assert "newer version" in skills.err


PATHS = st.lists(st.sampled_from(["a", "b", "..", ".", ""]), min_size=1, max_size=3).map("/".join)


@given(st.dictionaries(PATHS, st.none() | PATHS, max_size=4))
def test_no_tree_writes_outside_its_folder(tmp_path_factory, tree):
    root = tmp_path_factory.mktemp("tree")
    files = {path: Entry("file" if to is None else "link", 0, (to or "").encode) for path, to in tree.items()}
    files["SKILL.md"] = Entry("file", 0, page("a").encode)
    folder = root / "x/y/skill"
    with contextlib.suppress(InputError, OSError):
        unpacking.unpack(unpacking.Found("skill", "", files), folder)
    assert all(path.is_relative_to(folder) for path in root.rglob("*") if path.is_file())
