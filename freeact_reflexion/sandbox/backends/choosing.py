"""Chooses a backend, and says so when it is not the best one."""

import contextlib
import sys
from typing import Literal, get_args

import aiodocker

from ...common.optional import NATIVE_SANDBOX
from ...errors import InputError, SandboxError
from ...events import Emit, Notice
from ..spec import Backend
from ..transport import Json
from . import docker, image
from .engine_facts import unenforced_limits
from .native import NativeBackend
from .recipe import REPOSITORY, HomeRecipe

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
    async with contextlib.AsyncExitStack() as unless_used:
        try:
            engine, facts = await docker.connect()
            unless_used.push_async_callback(engine.close)
            image_id = await image.obtain(engine, tag, emit)
        except SandboxError as error:
            return _instead_of_docker(error, kind, tag, emit)
        backend = await _docker_backend(engine, facts, image_id, tag, emit)
        await backend.sweep()
        if limits := unenforced_limits(facts):
            emit(Notice(f"The engine lacks control of cgroups. These limits are not in force: {', '.join(limits)}."))
        unless_used.pop_all()
        return backend


def _instead_of_docker(error: SandboxError, kind: SandboxKind, tag: str | None, emit: Emit) -> Backend:
    remedy = "start Docker"
    if not isinstance(error, docker.NoEngineError):
        remedy = "run `freeact-reflexion image build` (see its --base and --wheels)"
    failure = f"Cannot use Docker: {error}. To fix that, {remedy}"
    if sys.platform == "win32":
        raise SandboxError(f"{failure}; or use WSL.") from error
    if no_native := NATIVE_SANDBOX.why_absent():
        raise SandboxError(f"{failure}." if kind == "docker" else f"{failure}. {no_native}") from error
    if kind == "docker":
        raise SandboxError(f"{failure}; or pass --sandbox native.") from error
    unused = f", without the image {tag}" if tag else ""
    emit(Notice(f"Using the native sandbox{unused}: {error}. For stronger isolation, {remedy}."))
    return NativeBackend(confined=True)


async def _docker_backend(
    engine: aiodocker.Docker, facts: Json, image_id: str, tag: str | None, emit: Emit
) -> docker.DockerBackend:
    """On the image itself or, if that keeps its Python from the sandbox's user, on a copy that does not."""
    first_id = await image.first_id(engine, image_id)
    backend = docker.DockerBackend(engine, facts, image_id, first_id)
    if not tag or tag.startswith(f"{REPOSITORY}:"):
        return backend
    recipe = HomeRecipe(image_id)
    if not (copy := await image.find(engine, recipe.tag)):
        if await backend.finds_python():
            return backend
        copy = await image.build_copy(engine, recipe, tag, emit)
    emit(
        Notice(
            f"{tag} keeps its Python in a private home folder, so a copy runs, {recipe.tag}. "
            "It is weaker in one way: code can read the files in that folder of the image."
        )
    )
    return docker.DockerBackend(engine, facts, copy, first_id)
