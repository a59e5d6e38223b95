"""Chooses a backend, and says so when it is not the best one."""

import sys
from typing import Literal, get_args

from ...errors import InputError, SandboxError
from ...events import Emit, Notice
from ..spec import Backend
from . import docker, image
from .native import NativeBackend

SandboxKind = Literal["auto", "docker", "native", "none"]


def needed_sandbox(has_python: bool, has_setup: bool) -> SandboxKind:
    """A project's Python runs only natively, and its setup only in Docker. With both or neither, any will do."""
    if has_python == has_setup:
        return "auto"
    return "native" if has_python else "docker"


async def would_be_native(kind: SandboxKind, has_python: bool, has_setup: bool) -> bool:
    """Look ahead, without building or starting anything."""
    if kind == "auto":
        kind = needed_sandbox(has_python, has_setup)
    if kind != "auto":
        return kind == "native"
    try:
        engine, _ = await docker.connect()
    except SandboxError:
        return True
    await engine.close()
    return False


async def choose_backend(kind: SandboxKind, tag: str | None, emit: Emit) -> Backend:
    if kind not in get_args(SandboxKind):
        raise InputError(f"There is no sandbox {kind!r}. Choose auto, docker, native or none.")
    if kind == "none":
        emit(Notice("No sandbox: code runs with all your rights. Drop --sandbox none to confine it."))
    if kind in ("native", "none"):
        return NativeBackend(confined=kind == "native")
    try:
        return await _docker_backend(tag, emit)
    except SandboxError as error:
        remedy = "start Docker"
        if not isinstance(error, docker.NoEngineError):
            remedy = "run `freeact-reflexion image build` (see its --base and --wheels)"
        if kind == "docker" or sys.platform == "win32":
            raise SandboxError(
                f"Cannot use Docker: {error}. To fix that, {remedy}; or pass --sandbox native."
            ) from error
        unused = f", without the image {tag}" if tag else ""
        emit(Notice(f"Using the native sandbox{unused}: {error}. For stronger isolation, {remedy}."))
        return NativeBackend(confined=True)


async def _docker_backend(tag: str | None, emit: Emit) -> Backend:
    engine, facts = await docker.connect()
    try:
        image_id = await image.obtain(engine, tag, emit)
        backend = docker.DockerBackend(engine, facts, image_id, await image.first_id(engine, image_id))
        await backend.sweep()
    except BaseException:
        await engine.close()
        raise
    return backend
