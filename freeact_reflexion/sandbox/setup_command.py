"""Runs a project's setup command in Docker, and keeps what it installs until its inputs change.

It runs in a sandbox of its own, and installs into a virtual environment over the image's Python. Later sandboxes run
on that environment and cannot change it, so a check trusts it as it does the image.
"""

import asyncio
import contextlib
import hashlib
import json
import shutil
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..common.masking import Masker
from ..common.text import as_on_screen, one_line
from ..errors import InputError, SandboxError, refuse_newer
from ..events import Emit, Notice, Progress
from ..storage.workspace import new_id, write_whole
from .backends.docker import DockerBackend
from .kernel_sandbox import KernelSandbox
from .setup_inputs import setup_inputs
from .spec import SandboxSpec

FORMAT = 1
SETUP_SECONDS = 1800
SHOWN_LINES = 15
_LABEL = "Running the setup command"


async def set_up(command: str, backend: DockerBackend, spec: SandboxSpec, mask: Masker, emit: Emit) -> Path:
    """Return the folder of the prepared environment."""
    home = spec.packages / f"setup-{_digest([command, backend.image_id])[:12]}"
    home.mkdir(parents=True, exist_ok=True)
    # Variables are known by a digest, since they may be secrets. A link in the environment names the working folder.
    circumstances = _digest([dict(spec.env), [str(grant.path) for grant in spec.grants]])
    async with _locked(home / "lock"):
        record = _read(home / "record.json")
        before = await asyncio.to_thread(setup_inputs, command, spec, backend)
        outputs = set(record.get("outputs", ()))
        last = home / str(record.get("folder", "none"))
        if last.is_dir() and (record["circumstances"], record["inputs"]) == (circumstances, _less(before, outputs)):
            return last
        why = "Its inputs have changed." if record else "This is done once."
        emit(Notice(mask(f"Preparing the sandbox with `{one_line(command, 200)}`. {why}")))
        folder = home / new_id()
        folder.mkdir()
        try:
            await _run(command, backend, replace(spec, setup=folder, is_for_setup=True, tools=()), mask, emit)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        # What the command itself writes, such as a lock file, is no reason to run it again.
        after = await asyncio.to_thread(setup_inputs, command, spec, backend)
        outputs |= after.keys() - before.keys()
        facts = {"circumstances": circumstances, "inputs": _less(after, outputs), "outputs": sorted(outputs)}
        write_whole(home / "record.json", json.dumps({"format": FORMAT, "folder": folder.name, **facts}))
        for old in set(filter(Path.is_dir, home.iterdir())) - {folder, last}:  # A session may still use the last.
            await asyncio.to_thread(shutil.rmtree, old, ignore_errors=True)
        return folder


async def _run(command: str, backend: DockerBackend, spec: SandboxSpec, mask: Masker, emit: Emit) -> None:
    def show(text: str) -> None:
        if last_line := as_on_screen(text).strip().rpartition("\n")[2]:
            emit(Progress(_LABEL, 0, 1, one_line(last_line, 200)))

    sandbox = KernelSandbox(backend, spec, mask)
    try:
        code = f"from freeact_guest.services.setup_command import run\nrun({command!r})"
        result = await sandbox.execute(code, SETUP_SECONDS, on_output=show, on_remarks=lambda text: None)
    finally:
        emit(Progress(_LABEL, 1, 1))
        await sandbox.close()
    if result.status == "ok":
        return
    if result.status == "died":
        raise SandboxError(f"The sandbox stopped while the setup command ran. {one_line(result.text[-300:])}")
    if result.status == "timeout":
        ending = f"took over {SETUP_SECONDS // 60} minutes"
    else:
        ending = f"failed ({result.failure.summary.partition(': ')[2] if result.failure else 'no reason given'})"
    output = "\n".join(result.output.splitlines()[-SHOWN_LINES:])
    limits = "It runs in the working folder, without root" + ("" if spec.network else " and without a network")
    raise InputError(mask(f"The setup command `{command}` {ending}. {limits}.\n{output}".strip()))


@contextlib.asynccontextmanager
async def _locked(path: Path) -> AsyncIterator[None]:
    """Sessions that start together run the command once."""
    lock = FileLock(path, timeout=0)
    while not lock.is_locked:
        try:
            lock.acquire()
        except Timeout:
            await asyncio.sleep(0.1)
    try:
        yield
    finally:
        lock.release()


def _read(path: Path) -> dict[str, Any]:
    """A record that is missing or damaged only means that the command runs again."""
    try:
        stored = json.loads(path.read_bytes())
        version, record = int(stored["format"]), {key: stored[key] for key in ("circumstances", "inputs")}
        record |= {"folder": str(stored["folder"]), "outputs": list(map(str, stored["outputs"]))}
    except (OSError, ValueError, LookupError, TypeError):
        return {}
    refuse_newer(path, version, FORMAT)
    return record


def _less(inputs: dict[str, str], outputs: set[str]) -> dict[str, str]:
    return {path: digest for path, digest in inputs.items() if path not in outputs}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
