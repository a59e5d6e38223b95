"""Settles the workspace and the working folder where the settings name none."""

import asyncio
import contextlib
import os
from argparse import Namespace
from collections.abc import Callable, Container
from pathlib import Path

from ..errors import InputError
from ..storage import projects, trust
from ..storage.workspace import working_folder
from . import config
from .options import OPTIONS
from .project_files import is_project

# Past these an undo is slow or incomplete, so the folder was probably not meant.
MANY_ENTRIES = 20_000
MANY_BYTES = 10**9

Ask = Callable[[str], bool]

_NOT_COUNTED = {".git", ".venv", "venv", "node_modules", "__pycache__"}


def settle(arguments: Namespace, given: Container[str], ask: Ask | None, tell: Callable[[str], None]) -> None:
    """`given` are the settings that have a value from anywhere. There is no `ask` without a terminal."""
    if config.is_server(arguments):
        if arguments.handler == "serve_mcp.main":  # An editor names its folders later: see `enter_folder`.
            _settle_mcp_server(arguments, given, tell)
        return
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


def enter_folder(arguments: Namespace, folder: Path) -> Namespace:
    """Make `folder` the process's current folder, and return a running server's settings for a session there.

    The flags stay, and the rest is read afresh. Keys in `.env` and relative paths are looked up in the current folder,
    so build the session's models and environment before entering another.
    """
    os.chdir(working_folder(folder))
    others = {key: value for key, value in vars(arguments).items() if key not in OPTIONS}
    session = Namespace(**others, **arguments.flags)
    if "workspace_path" not in config.complete(session, may_ask=False):
        session.workspace_path = str(_workspace_for_server(Path.cwd()))
    session.workdir = session.workdir or str(Path.cwd())
    return session


def _settle_mcp_server(arguments: Namespace, given: Container[str], tell: Callable[[str], None]) -> None:
    """A host may start it anywhere, so it works on no folder that was not named, and leaves nothing there."""
    workdir = Path(arguments.workdir).expanduser() if arguments.workdir else None
    if workdir and not workdir.is_absolute() and not is_project(workdir.resolve()):
        notice = f"Not working in {workdir.resolve()}, which is no project. If you mean it, give --workdir in full."
        arguments.notices.append(notice)
        tell(notice)
        arguments.workdir = workdir = None
    if "workspace_path" in given:
        return
    if workdir and (workdir.is_absolute() or not is_project(Path.cwd())) and not _has_workspace(Path.cwd(), workdir):
        project = workdir.resolve()
    else:
        project = Path.cwd() if is_project(Path.cwd()) else Path.home().resolve()
    arguments.workspace_path = str(_workspace_for_server(project))


def _has_workspace(project: Path, workdir: Path) -> bool:
    """Whether `workdir` is a part of a project in which other commands have been used."""
    is_part = is_project(project) and workdir.resolve().is_relative_to(project)
    return is_part and _workspace_for_server(project).is_dir()


def _workspace_for_server(project: Path) -> Path:
    """The one that other commands use in that folder. If there is none yet, it is kept apart."""
    local, apart = project / "workspace", projects.workspace_of(project)
    # Many people keep their own projects in a folder of that name.
    is_workspace = (local / "sessions").is_dir() or (local / "skills").is_dir() or (local / "memory.db").is_file()
    return local if is_workspace and (not apart.is_dir() or trust.is_our_workspace(local)) else apart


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
