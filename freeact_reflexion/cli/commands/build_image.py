"""`image build`."""

import contextlib
import tempfile
from argparse import Namespace
from pathlib import Path

from rich.console import Console

from ...common.progress import reporting
from ...environment import execution_environment
from ...errors import SandboxError
from ...events import Emit
from ...programming.languages import language_named
from ...sandbox.backends import docker, image
from ...sandbox.backends.recipe import DEFAULT_BASE, Recipe
from ...sandbox.toolkit import missing_tools
from ..terminal.printing import say
from ..terminal.render import Renderer
from ..terminal.screen import Screen


async def build(arguments: Namespace) -> None:
    wheels = Path(arguments.wheels) if arguments.wheels else None
    language = language_named(arguments.language)
    tag, base = arguments.ipybox_tag or language.image, arguments.base or DEFAULT_BASE
    has_data_tools = not language.system_packages
    recipe = Recipe(tag, base, tuple(arguments.packages), wheels, language.system_packages, has_data_tools)
    renderer = Renderer(Screen(Console(stderr=True)))
    try:
        engine, _ = await docker.connect()
        async with engine:
            with renderer.screen.in_use():
                await image.build(engine, recipe, renderer)
    except docker.NoEngineError as error:
        raise SandboxError(f"Cannot build the image: {error}. Start Docker, or set DOCKER_HOST.") from error
    except SandboxError as error:
        raise SandboxError(f"Cannot build the image: {error}. Without a network, pass --base and --wheels.") from error
    say(f"Built {tag}.")
    with renderer.screen.in_use():
        missing = await _missing_from(tag, renderer) if has_data_tools else []
    if missing:
        remedy = " With --wheels, only what is in that folder or in the base can be had." if wheels else ""
        say(f"It lacks {', '.join(missing)}.{remedy}")


async def _missing_from(tag: str, show: Emit) -> list[str]:
    # A remote engine can build an image, though it cannot run a sandbox.
    with contextlib.suppress(SandboxError), tempfile.TemporaryDirectory() as folder:
        async with (
            reporting("Trying the image", show),
            execution_environment(tag, workspace_path=folder, sandbox="docker", network=False) as env,
        ):
            return await missing_tools(env.executor)
    return []
