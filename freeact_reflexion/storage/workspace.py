"""Where things are kept between sessions."""

import hashlib
import os
import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError
from . import trust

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
        if not self.root.exists():
            trust.note_our_workspace(self.root)
        try:
            # Sessions quote the user's data, and should not be committed by accident.
            ours = tuple(path.name for path in (self.files, *self.state))
            if not self.sessions.exists() and all(path.name.startswith(ours) for path in self.root.glob("*")):
                write_whole(self.root / ".gitignore", "*\n")
            for folder in (self.skills, self.packages, self.sessions, self.outputs):
                folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot make the workspace {self.root}: {error.strerror}. Choose another with --workspace-path."
            ) from error

    def name_of(self, folder: Path) -> str:
        """A folder inside the workspace is stored by its place there, so that the workspace can be moved."""
        return folder.relative_to(self.root).as_posix() if folder.is_relative_to(self.root) else str(folder)

    def key_of(self, folder: Path) -> str:
        """The name under which things are kept for one working folder."""
        return hashlib.sha256(os.fsencode(self.name_of(folder))).hexdigest()[:16]

    @property
    def state(self) -> tuple[Path, ...]:
        """The parts that sandboxed code must not be handed as a working folder."""
        folders = (self.skills, self.skill_inputs, self.packages, self.sessions, self.outputs, self.cache)
        return (self.memory, *folders, self.skill_profiles, self.checkpoints, self.recovered, self.evaluations)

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

    @property
    def skill_inputs(self) -> Path:
        return self.root / "skill-inputs"

    @property
    def skill_profiles(self) -> Path:
        return self.root / "skill-profiles"

    @property
    def checkpoints(self) -> Path:
        return self.root / "checkpoints"

    @property
    def recovered(self) -> Path:
        return self.root / "recovered"

    @property
    def evaluations(self) -> Path:
        return self.root / "evaluations"

    @property
    def cache(self) -> Path:
        return self.root / "cache"


def several(given: StrPath | Iterable[StrPath]) -> list[Any]:
    """A string stands for itself, not for its characters."""
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def new_id() -> str:
    """A name that sorts by time."""
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"


def write_whole(path: Path, text: str) -> None:
    """Replace a file in one step, so that no reader and no crash sees half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{secrets.token_hex(4)}")
    try:
        draft.write_bytes(text.encode(errors="replace"))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def working_folder(workdir: StrPath) -> Path:
    folder = trust.resolve(Path(workdir))
    if not folder.is_dir():
        problem = "is not a folder" if folder.exists() else "does not exist"
        raise InputError(f"The working folder {workdir} {problem}. Give --workdir an existing folder.")
    return folder
