"""`@file` in a message: hands the agent a file, or shows it an image."""

import filecmp
import itertools
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from ...errors import InputError
from ...storage import trust

MAX_BYTES = 2**30
IMAGES = (".png", ".jpg", ".jpeg")

_MENTION = re.compile(r"""(?<!\S)@(?:"([^"\n]+)"|((?:\\ |\S)+?)(?=[.,;:!?)]*(?:\s|$)))""")


def attach(message: str, folders: Sequence[Path]) -> tuple[str, list[Path], list[str]]:
    """The message with names that the sandbox can open, its images, and remarks for the user.

    The first folder is the working folder. A file from elsewhere is copied into it.
    """
    images, remarks, workdir = [], [], folders[0]

    def replace(match: re.Match[str]) -> str:
        name = match[1] or match[2].replace("\\ ", " ")
        path = _find(name, folders)
        if path is None:
            if re.search(r"\.(csv|tsv|xlsx?|json\w?|txt|log|pdf|png|jpe?g|parquet|db|md|py)$", name, re.IGNORECASE):
                raise InputError(f"There is no file {name}, here or in {workdir}. Nothing was sent.")
            return match[0]  # Some other use of @, such as a decorator.
        if not path.is_relative_to(workdir):
            path = _copy_in(path, workdir)
            remarks.append(f"Copied {name} into the working folder as {path.name}.")
        if path.suffix.lower() in IMAGES:
            images.append(path)
        shown = path.relative_to(workdir).as_posix()
        return f'"{shown}"' if " " in shown else shown

    return _MENTION.sub(replace, message), images, remarks


def _find(name: str, folders: Sequence[Path]) -> Path | None:
    try:
        found = next((path for folder in folders if (path := folder / Path(name).expanduser()).exists()), None)
    except (OSError, ValueError, RuntimeError):
        return None
    return found and trust.resolve(found)


def _copy_in(path: Path, workdir: Path) -> Path:
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path} is not a file of at most 1 GB. Start the chat with --mount to let the agent reach it."
        )
    names = itertools.chain([path.name], (f"{path.stem}-{number}{path.suffix}" for number in itertools.count(2)))
    for target in (workdir / name for name in names):
        try:
            with path.open("rb") as source, target.open("xb") as copy:
                shutil.copyfileobj(source, copy)
        except FileExistsError:
            if target.is_symlink() or not filecmp.cmp(path, target, shallow=False):
                continue
        except OSError as error:
            raise InputError(f"Cannot copy {path}: {error.strerror}.") from error
        return target
    raise AssertionError
