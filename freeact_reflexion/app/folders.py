"""Settles the workspace and the working folder where the settings name none."""

import asyncio
import contextlib
import os
from argparse import Namespace
from collections.abc import Callable, Container
from pathlib import Path

from ..errors import InputError
from ..storage import projects, trust

# Past these an undo is slow or incomplete, so the folder was probably not meant.
MANY_ENTRIES = 20_000
MANY_BYTES = 10**9

Ask = Callable[[str], bool]

_NOT_COUNTED = {".git", ".venv", "venv", "node_modules", "__pycache__"}


def settle(arguments: Namespace, given: Container[str], ask: Ask | None, tell: Callable[[str], None]) -> None:
    """`given` are the settings that have a value from anywhere. There is no `ask` without a terminal."""
    if "workspace_path" in given:
        return
    here, local = Path.cwd(), Path.cwd() / "workspace"
    apart, is_chat = projects.workspace_of(here), arguments.handler == "chat.main"
    if os.path.lexists(local):
        if not apart.is_dir() or trust.is_our_workspace(local):
            return
        # Sandboxed code works in this folder, and could have filled it with rules.
        tell(f"./workspace is not used, since this folder's is {apart}. To use it, pass --workspace-path workspace.")
    elif not apart.is_dir():
        if is_chat and ask and not arguments.workdir and not arguments.session:
            _confirm(here, ask)
        elif not (_holds(arguments.workdir, here) and ((is_chat and ask) or _is_native(arguments))):
            return
    arguments.workspace_path = str(apart)
    if arguments.workdir or getattr(arguments, "session", None):
        return
    if (is_chat and ask) or arguments.handler.startswith("skill"):
        arguments.workdir = str(here)
    elif is_chat or (arguments.handler == "run.main" and not arguments.batch):
        tell(f"Working in {apart / 'files'}. To work on this folder's files, pass --workdir .")


def _holds(workdir: str | None, folder: Path) -> bool:
    return bool(workdir) and folder.is_relative_to(Path(str(workdir)).expanduser().resolve())


def _is_native(arguments: Namespace) -> bool:
    """That sandbox cannot hide a workspace inside the working folder."""
    from .exposure import will_be_native

    return not arguments.expose_private and asyncio.run(will_be_native(arguments))


def _confirm(folder: Path, ask: Ask) -> None:
    home = Path.home().resolve()
    if home.is_relative_to(folder):
        doubt = "is your home folder" if folder == home else "holds your home folder"
    elif not (doubt := _why_huge(folder)):
        return
    if not ask(f"{folder} {doubt}. The agent could read and change all of it. Work here?"):
        raise InputError("Nothing was started. Go to the folder with your files, or name it with --workdir.")


def _why_huge(folder: Path) -> str:
    waiting, count, size = [str(folder)], 0, 0
    while waiting:
        with contextlib.suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                count += 1
                if not entry.is_dir(follow_symlinks=False):
                    size += entry.stat(follow_symlinks=False).st_size
                elif entry.name not in _NOT_COUNTED:
                    waiting.append(entry.path)
                if count > MANY_ENTRIES:
                    return f"has over {MANY_ENTRIES:,} files and folders"
                if size > MANY_BYTES:
                    return "has over 1 GB of files, which is more than an undo can restore"
    return ""
