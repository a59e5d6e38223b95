"""The guest's code is sent with the host's bytecode, which must never stand in for other source."""

import compileall
import json
import os
import py_compile
import subprocess
import sys

import pytest

from freeact_reflexion.sandbox import guest_code

SUPERVISOR = "def main(settings, received):\n    print({!r}, main.__code__.co_filename == __file__)\n"


@pytest.fixture
def supervisor(here):
    """A stand-in guest, compiled. Its source is then changed unseen, so the output tells which of the two ran."""
    file = here / "guest/runtime/supervisor.py"
    file.parent.mkdir(parents=True)
    (here / "guest/__init__.py").touch()
    file.with_name("start_up.py").write_text("adapt = describe = lambda settings: None")
    file.write_text(SUPERVISOR.format("bytecode"))
    compileall.compile_dir(here / "guest", quiet=2, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    changed = file.stat().st_mtime
    file.write_text(SUPERVISOR.format("source  "))
    os.utime(file, (changed, changed))
    return file


def boot(here, cache_tag=sys.implementation.cache_tag):
    code = {"cache_tag": cache_tag, "files": guest_code._package("freeact_guest", here / "guest")}
    message, env = json.dumps({"code": code, "settings": {}}), {"TMPDIR": str(here)}
    command = [sys.executable, "-c", guest_code.BOOTSTRAP]
    return subprocess.check_output(command, input=f"{message}\n", text=True, env=env).split()


@pytest.fixture(autouse=True)
def no_compiling(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)


def test_bytecode_is_used_and_tracebacks_name_the_file_in_the_sandbox(here, supervisor):
    assert boot(here) == ["bytecode", "True"]


def test_another_version_of_python_runs_the_source(here, supervisor):
    assert boot(here, "cpython-39") == ["source", "True"]


def test_bytecode_that_is_older_than_the_source_is_not_used(here, supervisor):
    os.utime(supervisor, (0, supervisor.stat().st_mtime + 5))
    assert boot(here) == ["source", "True"]


def test_an_installation_without_bytecode_gets_it(here, monkeypatch):
    (here / "guest").mkdir()
    (here / "guest/one.py").write_text("x = 1")
    assert not guest_code._package("guest", here / "guest")["guest/one.py"][2]
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    assert guest_code._package("guest", here / "guest")["guest/one.py"][2]


async def test_what_code_does_to_the_guests_files_reaches_no_later_sandbox(backend, start):
    find = "import freeact_guest, pathlib; folder = pathlib.Path(freeact_guest.__file__).parent\n"
    spoil = "for file in folder.rglob('*.py*'): file.write_text('spoilt')"
    assert (await (await start()).executor.execute(find + spoil)).status == "ok"
    later = await start(on_event=lambda event: None)
    result = await later.executor.execute(find + "{file.read_bytes() == b'spoilt' for file in folder.rglob('*.py*')}")
    assert result.text == "{False}"


async def test_the_kernel_collects_garbage(run):
    assert (await run("import gc; gc.isenabled()")).text == "True"
