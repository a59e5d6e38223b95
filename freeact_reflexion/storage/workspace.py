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

MAX_USER = 1_000


@dataclass(frozen=True)
class Workspace:
    """An end user's workspace lies inside its `parent`, and shares nothing with it."""

    root: Path
    parent: "Workspace | None" = None

    @classmethod
    def at(cls, path: StrPath | None) -> "Workspace":
        workspace = cls(trust.resolve(Path(path or "workspace")))
        if workspace.root.exists() and not workspace.root.is_dir():
            raise InputError(f"The workspace {workspace.root} is a file. Name a folder instead.")
        for part in (workspace.files, *workspace.state):
            trust.resolve(part)
        return workspace

    def of_user(self, user: object) -> "Workspace":
        """The folder is named by a digest, which keeps any two texts apart and does not spell out who the user is."""
        if not (isinstance(user, str) and user.strip() and len(user) <= MAX_USER):
            raise InputError(f"user= takes a text of 1 to {MAX_USER:,} characters, not {repr(user)[:80]}.")
        digest = hashlib.sha256(user.encode(errors="surrogatepass")).hexdigest()[:32]
        return Workspace(Workspace.at(self.end_users / digest).root, self)

    def require_apart(self, folder: Path) -> None:
        """Refuse to give an end user's sandbox a folder through which it would reach the others' workspaces."""
        if self.parent is None or folder.is_relative_to(self.root):
            return
        if self.parent.end_users.is_relative_to(folder) or folder.is_relative_to(self.parent.end_users):
            raise InputError(
                f"{folder} would let this user's code reach other users' files in {self.parent.end_users}. "
                "Grant another folder, or move workspace_path."
            )

    def create(self) -> None:
        if self.parent:
            self.parent.create()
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
        more = (self.skill_profiles, self.checkpoints, self.recovered, self.evaluations, self.end_users)
        return (self.memory, *folders, *more, *filter(None, [self.user_rules]))

    @property
    def files(self) -> Path:
        return self.root / "files"

    @property
    def memory(self) -> Path:
        return self.root / "memory.db"

    @property
    def user_rules(self) -> Path | None:
        """An end user's rules of the scope "user". Those of the person who runs the program are kept elsewhere."""
        return self.root / "user-rules.db" if self.parent else None

    @property
    def end_users(self) -> Path:
        return self.root / "end-users"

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


def write_whole(path: Path, content: str | memoryview) -> None:
    """Replace a file in one step, so that no reader and no crash sees half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{secrets.token_hex(4)}")
    try:
        draft.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def working_folder(workdir: StrPath) -> Path:
    folder = trust.resolve(Path(workdir))
    if not folder.is_dir():
        problem = "is not a folder" if folder.exists() else "does not exist"
        raise InputError(f"The working folder {workdir} {problem}. Give --workdir an existing folder.")
    return folder
