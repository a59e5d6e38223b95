"""Jobs that the guest does about the files that a skill's trial writes. `jobs.py` has the others."""

from collections.abc import Sequence

from .jobs import job_value
from .protocol import Sandbox


async def display_as_first_release(sandbox: Sandbox) -> None:
    """Until the next reset, wide tables are cut, and HTML is neither saved nor read."""
    await job_value(sandbox, "output_style.display_as_first_release")


async def folders(sandbox: Sandbox) -> list[str]:
    """The folders inside the trial's own."""
    return list(map(str, await job_value(sandbox, "trials.folders")))


async def make_folders(sandbox: Sandbox, paths: Sequence[str]) -> None:
    await job_value(sandbox, "trials.make_folders", paths=paths)


async def cell_digests(sandbox: Sandbox, folder: str, paths: Sequence[str]) -> dict[str, str]:
    """The digests of the values in those of the files that are workbooks or databases."""
    digests = await job_value(sandbox, "written_files.cell_digests", folder=folder, paths=paths)
    return {str(path): str(digest) for path, digest in dict(digests).items()}


async def written_texts(sandbox: Sandbox, paths: Sequence[str]) -> dict[str, str]:
    """The start of each of these files of the trial's, as lines that can be compared and shown."""
    texts = await job_value(sandbox, "written_files.written_texts", paths=paths)
    return {str(path): sandbox.mask(str(text)) for path, text in dict(texts).items()}
