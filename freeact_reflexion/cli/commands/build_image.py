"""`image build`."""

from argparse import Namespace
from pathlib import Path

from rich.console import Console

from ...errors import SandboxError
from ...programming.languages import language_named
from ...sandbox.backends import docker, image
from ..terminal.printing import say
from ..terminal.render import Renderer
from ..terminal.screen import Screen


async def build(arguments: Namespace) -> None:
    wheels = Path(arguments.wheels) if arguments.wheels else None
    language = language_named(arguments.language)
    tag, base = arguments.ipybox_tag or language.image, arguments.base or image.DEFAULT_BASE
    recipe = image.Recipe(tag, base, tuple(arguments.packages), wheels, language.system_packages)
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
