"""A project's own packages: through its Python in `native`, and through a setup command in Docker."""

import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from support import code, of_kind
from support.wheels import make_wheel

from freeact_reflexion import CodeActAgent, InputError, ScriptedModel, execution_environment
from freeact_reflexion.events import Notice
from freeact_reflexion.sandbox.project_python import ProjectPython

VERSION = "import ledger; print(ledger.version)"
INSTALL = "pip install --quiet --no-index --find-links wheels -r requirements.txt && echo ran >> runs"


def environment_with_ledger(folder):
    """It has neither pip nor ipykernel."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    (packages / "ledger.py").write_text("version = 'own'\n")
    return folder


def snapshot(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*") if "__pycache__" not in path.parts}


async def checked(env, check, *replies):
    worker = CodeActAgent(ScriptedModel([*replies, "Done."]), env.executor, reflect=False, skills=False)
    return await worker.run("Go.", check=check, attempts=1).response()


@pytest.mark.parametrize("place", ["workspace/files/.venv", "elsewhere/an env"])
async def test_the_kernel_and_the_check_run_on_the_projects_python_and_leave_it_as_it_is(native, start, here, place):
    folder = environment_with_ledger(here / place)
    make_wheel(here / "workspace/files/wheels", "extra", "1.0")
    before = snapshot(folder)
    env = await start(python=folder / "bin/python")
    install = code("%pip install --quiet --no-index --find-links wheels extra\nimport extra")
    response = await checked(
        env, f"python -c '{VERSION}' | grep own", code(f"{VERSION}\n!python -c '{VERSION}'"), install
    )
    assert [step.result.status for step in response.steps] == ["ok", "ok"]
    assert (response.status, response.steps[0].result.text) == ("verified", "own\nown")
    assert "No module named 'pandas'" in (await env.executor.execute("import pandas")).text
    assert {path: at for path, at in snapshot(folder).items() if not path.is_dir()} == {
        path: at for path, at in before.items() if not path.is_dir()
    }


def test_the_python_may_be_named_by_its_environment(here):
    folder = environment_with_ledger(here / ".venv")
    assert ProjectPython.at(".venv") == ProjectPython.at(folder / "bin/python")
    assert ProjectPython.at(".venv").version == sys.version_info[:2]


def test_what_is_no_interpreter_is_refused_with_the_cause(here):
    (here / "bin").mkdir()
    (here / "bin/gone").symlink_to(here / "nowhere")
    (here / "bin/python").write_text("#!/bin/sh\ntouch ran\n")
    (here / "bin/python").chmod(0o755)
    (here / "pyvenv.cfg").write_text(f"home = {here}/bin\n")
    for name, cause in {"absent": "not a program", "bin/gone": "link to nothing", "bin/python": "standard lib"}.items():
        with pytest.raises(InputError, match=cause):
            ProjectPython.at(name)
    assert not (here / "ran").exists()


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"sandbox": "docker", "python": sys.executable}, "--setup"),
        ({"sandbox": "native", "setup": "true"}, "--python"),
        ({"setup": " "}, "shell command"),
    ],
)
async def test_each_belongs_to_its_backend(options, advice):
    with pytest.raises(InputError, match=advice):
        async with execution_environment(**options):
            pass


async def test_a_virtual_environment_that_is_not_used_is_pointed_out(start, files):
    environment_with_ledger(files / ".venv")
    events = []
    await start(on_event=events.append)
    assert any("--python workspace/files/.venv/bin/python" in notice.text for notice in of_kind(events, Notice))


async def test_the_setup_runs_once_until_its_inputs_change(docker, files):
    async def installed():
        async with execution_environment(sandbox="docker", setup=INSTALL) as env:
            spoil = code("import ledger; open(ledger.__file__, 'w')")
            response = await checked(env, f"python -c '{VERSION}'", code(VERSION), spoil)
        assert response.status == "verified"
        assert "Read-only file system" in response.steps[1].result.text
        return response.steps[0].result.text, len((files / "runs").read_text().split())

    for version in ("1.0", "2.0"):
        make_wheel(files / "wheels", "ledger", version)
    (files / "requirements.txt").write_text("-r pins.txt\n")
    (files / "pins.txt").write_text("ledger==1.0\n")
    assert await installed() == ("1.0", 1)
    (files / "sales.csv").write_text("no input of the setup\n")
    assert await installed() == ("1.0", 1)
    (files / "pins.txt").write_text("ledger==2.0\n")
    assert await installed() == ("2.0", 2)


async def test_a_setup_that_fails_shows_why_without_secrets_and_is_tried_again(docker, start, files):
    options = {"setup": "echo no index for $TOKEN; test -e ready", "env": {"TOKEN": "Zr4Tb8Yc1Wd6K9fQ2mXv"}}
    with pytest.raises(InputError, match=r"(?s)exit status 1.*no index for \[secret TOKEN\]"):
        await start(**options)
    (files / "ready").touch()
    assert (await (await start(**options)).executor.execute("1")).text == "1"
