"""What a sandbox is asked about itself, for a model's first request."""

from typing import Any

GUIDANCE_FILE = "AGENTS.md"
MAX_GUIDANCE_BYTES = 64 * 2**10

_MAIN_PACKAGES = (
    "pandas", "numpy", "polars", "pyarrow", "duckdb", "scipy", "statsmodels", "scikit-learn", "torch", "matplotlib",
    "seaborn", "plotly", "openpyxl", "xlrd", "xlwt", "odfpy", "python-calamine", "pypdf", "pdfplumber", "reportlab",
    "python-docx", "jinja2", "sqlalchemy", "requests", "pytest",
)  # fmt: skip


def description_wanted(folder: str, with_guidance: bool = True) -> dict[str, Any]:
    """The arguments of the job `surroundings.describe`."""
    guidance = GUIDANCE_FILE if with_guidance else ""
    return {"folder": folder, "packages": _MAIN_PACKAGES, "guidance": guidance, "size": MAX_GUIDANCE_BYTES}
