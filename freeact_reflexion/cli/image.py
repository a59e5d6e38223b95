"""`image build`."""

from argparse import Namespace
from pathlib import Path

from rich.console import Console

from ..errors import SandboxError
from ..sandbox import docker, image
from .render import Renderer
from .results import say
from .screen import Screen


async def build(arguments: Namespace) -> None:
    wheels = Path(arguments.wheels) if arguments.wheels else None
    tag, base = arguments.ipybox_tag or image.DEFAULT_TAG, arguments.base or image.DEFAULT_BASE
    recipe = image.Recipe(tag, base, tuple(arguments.packages), wheels)
    try:
        engine, _ = await docker.connect()
        async with engine:
            with Screen(Console(stderr=True)).in_use() as screen:
                await image.build(engine, recipe, Renderer(screen))
    except docker.NoEngineError as error:
        raise SandboxError(f"Cannot build the image: {error}. Start Docker, or set DOCKER_HOST.") from error
    except SandboxError as error:
        raise SandboxError(f"Cannot build the image: {error}. Without a network, pass --base and --wheels.") from error
    say(f"Built {tag}.")
