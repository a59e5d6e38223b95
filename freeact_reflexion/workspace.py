"""Where things are kept between sessions."""

import os
import secrets
import time
from dataclasses import dataclass
from pathlib import Path

from . import trust
from .errors import InputError

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def at(cls, path: StrPath | None) -> "Workspace":
        workspace = cls(trust.resolve(Path(path or "workspace")))
        if workspace.root.exists() and not workspace.root.is_dir():
            raise InputError(f"The workspace {workspace.root} is a file. Name a folder instead.")
        for part in (workspace.files, *workspace.state):
            trust.resolve(part)
        return workspace

    def create(self) -> None:
        try:
            for folder in (self.skills, self.packages, self.sessions, self.outputs):
                folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot make the workspace {self.root}: {error.strerror}. "
                "Choose another with --workspace-path."
            ) from error

    @property
    def state(self) -> tuple[Path, ...]:
        """The parts that sandboxed code must not be handed as a working folder."""
        return (self.memory, self.skills, self.packages, self.sessions, self.outputs)

    @property
    def files(self) -> Path:
        return self.root / "files"

    @property
    def memory(self) -> Path:
        return self.root / "memory.db"

    @property
    def skills(self) -> Path:
        return self.root / "skills"

    @property
    def packages(self) -> Path:
        return self.root / "packages"

    @property
    def sessions(self) -> Path:
        return self.root / "sessions"

    @property
    def outputs(self) -> Path:
        return self.root / "outputs"


def new_id() -> str:
    """A name that sorts by time."""
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
