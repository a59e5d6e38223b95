"""The record, in an added skill's folder, of where it came from."""

import json
from dataclasses import dataclass, fields
from pathlib import Path

from ..errors import InputError, refuse_newer
from ..storage.workspace import write_whole
from .skill import read_file

FORMAT = 1
FILE = ".source.json"


@dataclass(frozen=True)
class Origin:
    """`path` is the skill's folder within the `source`. `digest` is of its files as they were added."""

    source: str
    ref: str
    commit: str
    path: str
    digest: str

    def is_same_place(self, other: "Origin") -> bool:
        """Also if the skill has moved within its source, or its folder was named once and a parent the next time."""
        ours, theirs = (
            origin.source.rstrip("/").removesuffix(".git").removeprefix("file://") for origin in (self, other)
        )
        return ours == theirs or Path(ours, self.path) == Path(theirs, other.path)


def was_added(folder: Path) -> bool:
    return (folder / FILE).is_file()


def read_origin(folder: Path) -> Origin | None:
    if not was_added(folder):
        return None
    try:
        stored = json.loads(read_file(folder / FILE))
        refuse_newer(folder / FILE, stored["format"], FORMAT)
        return Origin(*(str(stored[field.name]) for field in fields(Origin)))
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{folder / FILE} is damaged. Remove it, and add the skill again with --replace.") from error


def write_origin(folder: Path, origin: Origin) -> None:
    write_whole(folder / FILE, json.dumps({"format": FORMAT, **vars(origin)}, indent=1) + "\n")
