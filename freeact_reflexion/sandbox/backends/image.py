"""Finds or builds the sandbox image."""

import asyncio
import io
import re
import tarfile
import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import IO

import aiodocker

from ...common.text import as_on_screen, one_line
from ...errors import InputError, SandboxError
from ...events import Emit, Notice, Progress
from ..transport import Json
from .docker import ENGINE_ERRORS, describe

# The number goes up with each change to the Dockerfile that old images cannot do without.
DEFAULT_TAG = "freeact-reflexion:1"
DEFAULT_BASE = "python:3.12-slim"
PACKAGES = ("ipykernel>=7.1,<8", "pandas", "matplotlib", "openpyxl", "markdownify")
REGISTRY_SECONDS = 8

_TAG = re.compile(r"[\w][\w.:/@-]*", re.ASCII)


@dataclass(frozen=True)
class Recipe:
    """With `wheels`, packages come from that folder alone, so the build needs no network."""

    tag: str = DEFAULT_TAG
    base: str = DEFAULT_BASE
    packages: tuple[str, ...] = ()
    wheels: Path | None = None
    system_packages: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in (self.tag, self.base):
            if not _TAG.fullmatch(name):
                raise InputError(f"{name!r} is not an image name. Write it as name or name:tag.")
        if self.wheels and not any(self.wheels.glob("*.whl")):
            raise InputError(f"There are no wheels in {self.wheels}. Fill it with `pip download`.")


async def obtain(engine: aiodocker.Docker, tag: str | None, emit: Emit) -> str:
    """Return the image's id. Ours is built when it is missing; any other is pulled."""
    recipe = Recipe(tag or DEFAULT_TAG)
    if image_id := await find(engine, recipe.tag):
        return image_id
    if recipe.tag == DEFAULT_TAG:
        return await build(engine, recipe, emit)
    try:
        await _pull(engine, recipe.tag, emit)
    except SandboxError as error:
        raise InputError(
            f"There is no local image {tag}, and {error}. "
            f"Build it with `freeact-reflexion image build --ipybox-tag {tag}`."
        ) from error
    return await find(engine, recipe.tag) or recipe.tag


async def build(engine: aiodocker.Docker, recipe: Recipe, emit: Emit) -> str:
    if not await find(engine, recipe.base):
        await _pull(engine, recipe.base, emit)
    emit(Notice(f"Building the sandbox image {recipe.tag}. This is done once, in a minute or two."))
    label, done, total, complaint = "Building the image", 0, 1, ""
    with tempfile.TemporaryFile() as context:
        await asyncio.to_thread(_write_context, context, recipe)
        arguments = {"BASE": recipe.base, "PIP_OPTIONS": "--no-index" if recipe.wheels else ""}
        arguments["SYSTEM_PACKAGES"] = " ".join(recipe.system_packages)
        try:
            async for item in engine.images.build(
                fileobj=context, encoding="identity", tag=recipe.tag, buildargs=arguments, forcerm=True, stream=True
            ):
                line = one_line(as_on_screen(item.get("stream", "")), 200)
                if step := re.match(r"Step (\d+)/(\d+)", line):
                    done, total = int(step[1]) - 1, int(step[2])
                if "error" in line.lower():
                    complaint = line
                if line:
                    emit(Progress(label, done, total, line))
        except ENGINE_ERRORS as error:
            raise SandboxError(f"the image build failed ({complaint or describe(error)})") from error
        finally:
            emit(Progress(label, total, total))
    return await find(engine, recipe.tag) or recipe.tag


async def find(engine: aiodocker.Docker, name: str) -> str | None:
    try:
        return str((await engine.images.inspect(name))["Id"])
    except ENGINE_ERRORS as error:
        if getattr(error, "status", None) == 404:
            return None
        raise SandboxError(f"Docker cannot look up {name} ({describe(error)})") from error


async def _pull(engine: aiodocker.Docker, name: str, emit: Emit) -> None:
    # With no tag at all, the engine would pull every tag.
    tagged = name if re.search("[:@]", name.rpartition("/")[2]) else f"{name}:latest"
    items: AsyncIterator[Json] = engine.images.pull(tagged, stream=True)
    label, layers = f"Pulling {name}", dict[str, Json]()
    try:
        # An unreachable registry can stay silent for minutes.
        await asyncio.wait_for(anext(items, None), REGISTRY_SECONDS)
        async for item in items:
            if item.get("status") == "Downloading" and item["progressDetail"].get("total"):
                layers[item["id"]] = item["progressDetail"]
                done, total = (sum(x.get(k, 0) for x in layers.values()) for k in ("current", "total"))
                emit(Progress(label, min(done, total - 1), total))
    except ENGINE_ERRORS as error:
        raise SandboxError(f"{name} cannot be pulled ({describe(error)})") from error
    finally:
        if layers:
            emit(Progress(label, 1, 1))


def _write_context(file: IO[bytes], recipe: Recipe) -> None:
    texts = {
        "Dockerfile": resources.files(__package__).joinpath("Dockerfile").read_bytes(),
        "inputs/requirements.txt": "\n".join((*PACKAGES, *recipe.packages)).encode(),
    }
    with tarfile.open(fileobj=file, mode="w", dereference=True) as archive:
        for name, content in texts.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
        for wheel in sorted(recipe.wheels.glob("*.whl")) if recipe.wheels else []:
            archive.add(wheel, f"inputs/{wheel.name}")
    file.seek(0)
