"""The job in which the guest describes the working folder and its Python. `jobs.py` has the others."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

from ..common.text import decoded
from .jobs import job_value
from .protocol import Sandbox

MAX_GUIDANCE_BYTES = 64 * 2**10


@dataclass(frozen=True)
class Entry:
    """A file has a `size`. A folder has the first `names` in it, if it was opened."""

    name: str
    size: int | None = None
    names: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Surroundings:
    """`packages` maps names to versions. Unless `is_whole`, the folder has more than these `entries`."""

    python: str
    packages: dict[str, str]
    entries: list[Entry]
    is_whole: bool
    guidance: str


async def describe(sandbox: Sandbox, packages: Sequence[str], guidance_file: str) -> Surroundings:
    folder = sandbox.guest_path(sandbox.spec.workdir) if sandbox.spec.workdir else "."
    arguments = {"folder": folder, "packages": packages, "guidance": guidance_file, "size": MAX_GUIDANCE_BYTES}
    found = await job_value(sandbox, "surroundings.describe", **arguments)
    return Surroundings(
        str(found["python"]),
        {str(name): str(version) for name, version in found["packages"].items()},
        [
            Entry(str(name), size and int(size), None if names is None else tuple(map(str, names)))
            for name, size, names in found["entries"]
        ],
        bool(found["is_whole"]),
        decoded(base64.b64decode(found["guidance"])),
    )
