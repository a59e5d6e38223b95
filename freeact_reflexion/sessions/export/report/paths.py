"""Takes the author's own folders out of a text."""

import os
import re
import sys
from collections.abc import Callable
from pathlib import Path

# Docker mounts a folder at its own path, or below /mnt where that is taken.
_START = r"(?<![\w./~+-])(?:file://)?(?:/mnt/host)?"
_END = r"(?![\w-]|\.\w)"


def path_remover(workspace: Path, workdir: Path, written: str) -> Callable[[str], str]:
    """Paths in the working folder become relative, ours become the file's name, and the home folder becomes ~.

    Python's folder, and any other that the questions and code in `written` name, such as a mount, keep their last part.
    """
    ours = [(rf"{_START}{re.escape(str(workspace))}(?:/[\w.-]+(?=/))*/", ""), (_whole(workspace), "workspace")]
    working = [(rf"{_START}{re.escape(str(workdir))}/(?=[^\s'\"`)])", ""), (_whole(workdir), ".")]
    rules = [*working, *ours] if workdir.is_relative_to(workspace) else [*ours, *working]
    if (home := Path.home()) != home.parent:
        rules.append((_whole(home), "~"))
    others = {Path(sys.prefix), Path(sys.base_prefix), *_folders_in(written)}
    rules += [(_whole(folder), folder.name.replace("\\", "")) for folder in sorted(others) if len(folder.parts) > 2]

    def remove(text: str) -> str:
        for pattern, replacement in rules:
            text = re.sub(pattern, replacement, text)
        return text

    return remove


def _folders_in(text: str) -> set[Path]:
    """Only those on this machine. What merely looks like a path, such as /api/v1/orders, is data."""
    quoted = re.findall(r"""["'](/[^"'\n]{1,500})["']""", text)
    paths = set(map(Path, [*quoted, *re.findall(rf"{_START}(/[\w./+-]{{0,500}}\w)", text)]))
    return {next(filter(os.path.isdir, (path, *path.parents)), Path()) for path in paths}


def _whole(folder: Path) -> str:
    return f"{_START}{re.escape(str(folder))}{_END}"
