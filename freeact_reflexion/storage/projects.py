"""The workspace of a folder that is itself the working folder. It is kept apart, in the user's data folder."""

import hashlib
import os
import re
from pathlib import Path

import platformdirs


def workspace_of(folder: Path) -> Path:
    """Its name starts with the folder's own, so that a person can find it."""
    name = re.sub(r"[^\w.-]+", "-", folder.name).strip(".-")[:40] or "folder"
    digest = hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]
    return platformdirs.user_data_path("freeact-reflexion") / "projects" / f"{name}-{digest}"
