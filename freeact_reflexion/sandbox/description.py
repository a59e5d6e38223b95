"""What a sandbox is asked about itself, for a model's first request."""

import contextlib
import itertools
import os
from pathlib import Path
from typing import Any

GUIDANCE_FILE = "AGENTS.md"
MAX_GUIDANCE_BYTES = 64 * 2**10
MAX_ENTRIES = 5_000

_MAIN_PACKAGES = (
    "pandas", "numpy", "polars", "pyarrow", "duckdb", "scipy", "statsmodels", "scikit-learn", "torch", "matplotlib",
    "seaborn", "plotly", "openpyxl", "xlrd", "xlwt", "odfpy", "python-calamine", "pypdf", "pdfplumber", "reportlab",
    "python-docx", "jinja2", "sqlalchemy", "requests", "pytest",
)  # fmt: skip


def description_wanted(folder: str, with_guidance: bool = True) -> dict[str, Any]:
    """The arguments of the job `surroundings.describe`."""
    guidance = GUIDANCE_FILE if with_guidance else ""
    return {"folder": folder, "packages": _MAIN_PACKAGES, "guidance": guidance, "size": MAX_GUIDANCE_BYTES}


def folder_state(folder: Path | None) -> set[tuple[str, int, int]]:
    """A value that changes when the folder's description would."""
    state = set()
    with contextlib.suppress(OSError), os.scandir(folder or "") as entries:
        for entry in itertools.islice(entries, MAX_ENTRIES):
            status = entry.stat(follow_symlinks=False)
            state.add((entry.name, status.st_size, status.st_mtime_ns))
    return state
