"""Finds what lies inside the granted folders and yet belongs to the host."""

import contextlib
import os
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..errors import InputError
from ..storage import settings, trust
from ..storage.workspace import Workspace
from .spec import Mount

MAX_SEARCHED_ENTRIES = 100_000
_NOT_SEARCHED = {".git", "node_modules", "site-packages", "__pycache__"}
_TEMPLATES = (".example", ".sample", ".template", ".dist")


def private_paths(grants: Sequence[Mount], workspace: Workspace, others: Sequence[Path]) -> tuple[Path, ...]:
    """The workspace, the user's rules and record of trust, `.env` files and `others`, if a grant reveals them."""
    record, rules = trust.record_folder().parent.resolve(), trust.rules_folder().resolve()
    for grant in grants:
        if grant.path == workspace.root or any(map(grant.path.is_relative_to, (*workspace.state, record, rules))):
            raise InputError(
                f"{grant.path} holds the agent's own state, which sandboxed code must not reach. "
                "Grant another folder, or move the workspace with --workspace-path."
            )
    roots = [grant.path for grant in grants]
    folders = [p for p in (workspace.root, record, rules, *others) if any(root in p.parents for root in roots)]
    if rules in folders:  # Only what exists can be hidden, and otherwise the sandbox could make it.
        rules.mkdir(parents=True, exist_ok=True)
    files = {
        path.resolve()
        for path in [settings.dotenv_path(), *(p for root in roots for p in _dotenv_files(root))]
        if path.is_file()
    }
    revealed = [
        path
        for path in sorted(files)
        if path not in roots  # Mounted by name, and so on purpose.
        and any(root in path.parents and not _covered(path, root, folders) for root in roots)
    ]
    return (*folders, *revealed)


def host_programs() -> list[Path]:
    """Code that the host itself runs, which a sandbox must not rewrite."""
    places = {sys.prefix, sys.base_prefix, str(Path(__file__).parents[1])}
    paths = {Path(place).resolve() for place in places}
    return sorted(path for path in paths if not paths & set(path.parents))


def _covered(path: Path, root: Path, folders: list[Path]) -> bool:
    return any(folder in path.parents and root in folder.parents for folder in folders)


def _dotenv_files(root: Path) -> Iterator[Path]:
    """Breadth first, so that the limit spares the files most likely to matter."""
    waiting, seen = deque([str(root)]), 0
    while waiting and seen < MAX_SEARCHED_ENTRIES:
        with contextlib.suppress(OSError), os.scandir(waiting.popleft()) as entries:
            for entry in entries:
                seen += 1
                if entry.is_dir(follow_symlinks=False):
                    if entry.name not in _NOT_SEARCHED:
                        waiting.append(entry.path)
                elif f"{entry.name}.".startswith(".env.") and not entry.name.endswith(_TEMPLATES):
                    yield Path(entry.path)
