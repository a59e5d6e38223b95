"""The job in which the guest describes the working folder and its Python. `jobs.py` has the others."""

import base64
import unicodedata
from dataclasses import dataclass

from ..common.text import decoded
from .description import description_wanted
from .jobs import job_value
from .protocol import Sandbox
from .transport import Json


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


async def describe(sandbox: Sandbox, with_guidance: bool) -> Surroundings:
    if (found := await sandbox.early_description()) is None:
        folder = sandbox.guest_path(sandbox.spec.workdir) if sandbox.spec.workdir else "."
        found = await job_value(sandbox, "surroundings.describe", **description_wanted(folder, with_guidance))
    return _read(found, with_guidance)


async def may_name_a_file(sandbox: Sandbox, task: str) -> bool:
    """Where this can be ruled out without the kernel, the model need not wait for that to start."""
    if (found := await sandbox.early_description()) is None or not found["is_whole"]:
        return True
    # A path holds the name of an entry in the folder. A module is named without its ending.
    words = _comparable(task)
    return any(_comparable(str(name)).partition(".")[0] in words for name, *_ in found["entries"] if name[:1] != ".")


def _comparable(text: str) -> str:
    """As lenient as any file system."""
    return unicodedata.normalize("NFD", text.casefold())


def _read(found: Json, with_guidance: bool) -> Surroundings:
    return Surroundings(
        str(found["python"]),
        {str(name): str(version) for name, version in found["packages"].items()},
        [
            Entry(str(name), size and int(size), None if names is None else tuple(map(str, names)))
            for name, size, names in found["entries"]
        ],
        bool(found["is_whole"]),
        decoded(base64.b64decode(found["guidance"])) if with_guidance and found["guidance"] else "",
    )
