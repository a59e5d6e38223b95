"""Copies a folder of our installation to where Docker can mount it.

Docker Desktop shares only some of the host's folders, and Python's packages often lie elsewhere, as in /opt/homebrew.
"""

import hashlib
import tempfile
from pathlib import Path


def mountable_copy(folder: Path, packages: Path) -> Path:
    """The copy lies beside the environments in `packages`, where no sandbox can write. It is named for its content."""
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file() and path.suffix != ".pyc")
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    copy = packages / f"bundled-{hashlib.sha256(repr(files).encode()).hexdigest()[:12]}"
    if copy.is_dir():
        return copy
    packages.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=packages) as temporary:
        draft = Path(temporary, "draft")
        draft.mkdir()
        for name, content in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(content)
        try:
            draft.rename(copy)
        except OSError:
            if not copy.is_dir():  # Otherwise another session was quicker.
                raise
    return copy
