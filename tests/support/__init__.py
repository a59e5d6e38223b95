"""What the tests share."""

import asyncio
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import pytest

from freeact_reflexion import SandboxError
from freeact_reflexion.common.optional import NATIVE_SANDBOX
from freeact_reflexion.programming.languages import language_named
from freeact_reflexion.sandbox.backends import docker, image

from .launching import PROGRAM as PROGRAM
from .launching import cli as cli

ROOT = Path(__file__).parents[2]
NOTHING_MAY_SKIP = bool(os.environ.get("FREEACT_TESTS_REQUIRE_ALL"))
SHARED_DATA = Path(os.environ.get("FREEACT_TESTS_DATA") or ROOT.parent / "shared/data")


def need(why_not):
    if why_not:
        (pytest.fail if NOTHING_MAY_SKIP else pytest.skip)(why_not)


def shared_data(name):
    if str(SHARED_DATA) == "none":
        pytest.skip("FREEACT_TESTS_DATA is none")
    need(not (SHARED_DATA / name).exists() and f"{SHARED_DATA / name} is absent")
    return SHARED_DATA / name


@cache
def why_no_docker(language="python"):
    async def look():
        try:
            engine, _ = await docker.connect()
        except SandboxError as error:
            return str(error)
        async with engine:
            found = await image.find(engine, language_named(language).image)
        return None if found else f"run `freeact-reflexion image build --language {language}`"

    with ThreadPoolExecutor() as pool:
        return pool.submit(asyncio.run, look()).result()


@cache
def why_no_native():
    if sys.platform == "win32":
        return "Windows has no native sandbox"
    if reason := NATIVE_SANDBOX.why_absent():
        return reason
    import nono_py

    return None if nono_py.is_supported() else "this system cannot confine a process"


def code(text):
    """A reply that runs `text`."""
    return f"```python\n{text}\n```"


def told(request):
    """All that a model was given in one request."""
    return "\n".join([request.system, *(message.text for message in request.messages)])


def asked(model, purpose="action"):
    return [told(request) for request in model.requests if request.purpose == purpose]


def of_kind(events, kind):
    return [event for event in events if isinstance(event, kind)]


async def events_of(turn):
    return [event async for event in turn.stream()]


async def cancel_at(turn, kind):
    """Cancel a turn at its first event of this kind, and return its response."""
    async for event in turn.stream():
        if isinstance(event, kind):
            turn.cancel()
    return await turn.response()


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def stored_text(folder):
    """Every byte kept under a workspace, but for installed packages."""
    paths = (path for path in folder.rglob("*") if path.is_file() and "packages" not in path.parts)
    return b"\n".join(path.read_bytes() for path in paths).decode(errors="replace")
