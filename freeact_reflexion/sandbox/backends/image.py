"""Finds or builds the sandbox image."""

import asyncio
import re
import tempfile
from collections.abc import AsyncIterator

import aiodocker

from ...common.cancelling import uninterrupted
from ...common.text import as_on_screen, one_line
from ...errors import InputError, SandboxError
from ...events import Emit, Notice
from ..transport import Json
from .docker import ENGINE_ERRORS, describe
from .recipe import DEFAULT_TAG, FIRST_TAG, HomeRecipe, Recipe

REGISTRY_SECONDS = 8
# Holds the id of the image that one was upgraded from. Packages that were installed on that one still fit.
UPGRADED_FROM = "freeact-reflexion.upgraded-from"

# The steps that a build can do without, by the Dockerfile's argument for each.
_OPTIONAL = {"DATA_PACKAGES": "the data packages", "SYSTEM_TOOLS": "git and the fonts"}


class _BuildError(SandboxError):
    """`argument` is the one that the Dockerfile declares last before the step that failed."""

    def __init__(self, reason: str, argument: str) -> None:
        super().__init__(f"the image build failed ({reason})")
        self.reason = reason
        self.argument = argument


async def obtain(engine: aiodocker.Docker, tag: str | None, emit: Emit) -> str:
    """Return the image's id. Ours is built when it is missing; any other is pulled."""
    recipe = Recipe(tag or DEFAULT_TAG, has_data_tools=tag != FIRST_TAG)
    if image_id := await find(engine, recipe.tag):
        return image_id
    if recipe.tag == DEFAULT_TAG and (first := await find(engine, FIRST_TAG)):
        # It may hold the user's own base and packages, and there may be no network to build another.
        remedy = f"`freeact-reflexion image build --base {FIRST_TAG}` adds them"
        emit(Notice(f"Using the earlier image {FIRST_TAG}, which lacks the tools for data. {remedy}."))
        return first
    if recipe.tag in (DEFAULT_TAG, FIRST_TAG):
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
    """Leave out optional steps that fail. If the Dockerfile passed over them, Docker would cache the failure."""
    if not await find(engine, recipe.base):
        await _pull(engine, recipe.base, emit)
    emit(Notice(f"Building the sandbox image {recipe.tag}. This is done once, in a few minutes."))
    first = await find(engine, FIRST_TAG) if (recipe.base, recipe.tag) == (FIRST_TAG, DEFAULT_TAG) else None
    arguments = recipe.arguments()
    while True:
        try:
            await _run_build(engine, recipe, arguments, {UPGRADED_FROM: first} if first else {}, emit)
        except _BuildError as error:
            if not (error.argument in _OPTIONAL and arguments[error.argument]):
                raise
            emit(Notice(f"Going on without {_OPTIONAL[error.argument]}, which cannot be installed ({error.reason})."))
            arguments = {**arguments, error.argument: ""}
        else:
            return await find(engine, recipe.tag) or recipe.tag


async def build_copy(engine: aiodocker.Docker, recipe: HomeRecipe, name: str, emit: Emit) -> str:
    """`name` is what the user calls the original."""
    emit(Notice(f"Looking for Python in the home folders of {name}, and preparing it. This is done once."))
    try:
        await _run_build(engine, recipe, {"BASE": recipe.base}, {}, emit)
    except _BuildError as error:
        raise SandboxError(
            f"The image {name} cannot be used ({error.reason}). Make one with `freeact-reflexion image build`."
        ) from error
    return await find(engine, recipe.tag) or recipe.tag


async def first_id(engine: aiodocker.Docker, image_id: str) -> str:
    """The id that an image had before it was upgraded, or else its own."""
    try:
        labels = ((await engine.images.inspect(image_id)).get("Config") or {}).get("Labels") or {}
    except ENGINE_ERRORS as error:
        raise SandboxError(f"Docker cannot look up {image_id} ({describe(error)})") from error
    earlier = str(labels.get(UPGRADED_FROM))
    return earlier if re.fullmatch("sha256:[0-9a-f]+", earlier) else image_id


async def _run_build(
    engine: aiodocker.Docker, recipe: Recipe | HomeRecipe, arguments: dict[str, str], labels: dict[str, str], emit: Emit
) -> None:
    from ...common.progress import reporting
    from .build_steps import BuildSteps

    steps, complaint, argument = BuildSteps(arguments), "", ""
    options: Json = {"tag": recipe.tag, "buildargs": arguments, "labels": labels, "forcerm": True}
    async with reporting("Building the image", emit) as meter:
        with tempfile.TemporaryFile() as context:
            await uninterrupted(asyncio.to_thread(recipe.write_context, context))
            try:
                async for item in engine.images.build(fileobj=context, encoding="identity", stream=True, **options):
                    line = one_line(as_on_screen(item.get("stream", "")), 200)
                    if step := re.match(r"Step (\d+)/(\d+)(?: ?: ARG (\w+))?", line, re.IGNORECASE):
                        argument, complaint, meter.note = step[3] or argument, "", f"step {step[1]} of {step[2]}"
                    elif "error" in line.lower() or line.startswith("E: "):
                        complaint = line
                    steps.read(line)
                    if steps.has_begun:
                        meter.advance(steps.done, steps.total)
            except ENGINE_ERRORS as error:
                raise _BuildError(complaint or describe(error), argument) from error


async def find(engine: aiodocker.Docker, name: str) -> str | None:
    try:
        return str((await engine.images.inspect(name))["Id"])
    except ENGINE_ERRORS as error:
        if getattr(error, "status", None) == 404:
            return None
        raise SandboxError(f"Docker cannot look up {name} ({describe(error)})") from error


async def _pull(engine: aiodocker.Docker, name: str, emit: Emit) -> None:
    from ...common.progress import reporting

    # With no tag at all, the engine would pull every tag.
    tagged = name if re.search("[:@]", name.rpartition("/")[2]) else f"{name}:latest"
    items: AsyncIterator[Json] = engine.images.pull(tagged, stream=True)
    layers = dict[str, Json]()
    try:
        async with reporting(f"Pulling {name}", emit) as meter:
            # An unreachable registry can stay silent for minutes.
            await asyncio.wait_for(anext(items, None), REGISTRY_SECONDS)
            emit(Notice(f"Pulling the image {name}. This is done once."))
            async for item in items:
                if item.get("status") == "Downloading" and item["progressDetail"].get("total"):
                    layers[item["id"]] = item["progressDetail"]
                    meter.advance_bytes(*(sum(x.get(k, 0) for x in layers.values()) for k in ("current", "total")))
    except ENGINE_ERRORS as error:
        raise SandboxError(f"{name} cannot be pulled ({describe(error)})") from error
