"""The command that adds an extra fits the tool that made the install. .ci/package tries real ones."""

import json
import sys

import pytest

from freeact_reflexion.common.installer import how_to_add
from freeact_reflexion.sandbox.backends.native import readable_roots

GIT = {"url": "https://example.com/agent", "vcs_info": {"vcs": "git", "requested_revision": "v1"}}
FOLDER = {"url": "file:///home/me/my%20clone", "dir_info": {}}
METADATA = """Name: freeact-reflexion
Provides-Extra: had
Provides-Extra: lacked
Provides-Extra: local
Requires-Dist: gone-from-the-base; python_version >= '3'
Requires-Dist: pytest; extra == 'had'
Requires-Dist: pytest; extra == 'lacked'
Requires-Dist: never-installed; extra == 'lacked'
Requires-Dist: never-installed; extra == 'local'
"""
WITH_BOTH = "'freeact-reflexion[had,local] @ git+https://example.com/agent@v1'"


@pytest.fixture
def install(here, monkeypatch):
    def install(folder, mark, origin):
        (record := here / folder / "freeact_reflexion-1.dist-info").mkdir(parents=True)
        (record / "METADATA").write_text(METADATA)
        if origin:
            (record / "direct_url.json").write_text(json.dumps(origin))
        (here / folder / mark).touch()
        monkeypatch.setattr(sys, "prefix", str(here / folder))
        monkeypatch.syspath_prepend(here / folder)

    return install


@pytest.mark.parametrize(
    ("folder", "mark", "command"),
    [
        ("uv/archive-v0/Ab3", "pyvenv.cfg", f"uvx {WITH_BOTH}"),
        ("uv/tools/agent", "uv-receipt.toml", f"uv tool install --compile-bytecode {WITH_BOTH}"),
        ("pipx/venvs/agent", "pipx_metadata.json", f"pipx install --force {WITH_BOTH}"),
        ("pipx/.cache/a62", "pipx_metadata.json", f"pipx run --spec {WITH_BOTH} freeact-reflexion"),
        (".venv", "pyvenv.cfg", "pip install 'freeact-reflexion[local] @ git+https://example.com/agent@v1'"),
    ],
)
def test_the_command_names_the_same_tool_and_source_and_loses_no_extra(install, folder, mark, command):
    install(folder, mark, GIT)
    assert how_to_add("local") == f"run `{command}`"


def test_a_tool_that_installed_from_a_folder_is_given_that_folder(install):
    install("uv/archive-v0/Ab3", "pyvenv.cfg", FOLDER)
    assert how_to_add(None) == "run `uvx 'freeact-reflexion[had] @ file:///home/me/my%20clone'`"


@pytest.mark.parametrize("origin", [FOLDER, None])
def test_pip_is_never_sent_to_an_index_for_the_name(install, origin):
    install(".venv", "pyvenv.cfg", origin)
    assert how_to_add("local") == "run `pip install '.[local]'` in the project's folder"


def test_the_native_sandbox_can_read_the_pip_that_pipx_shares_but_no_project(here, monkeypatch):
    shared, project = here.resolve() / "shared/site-packages", here.resolve() / "project"
    for folder in (shared, project):
        (folder / "pip").mkdir(parents=True)
        monkeypatch.syspath_prepend(folder)
    assert shared in readable_roots()
    assert project not in readable_roots()
