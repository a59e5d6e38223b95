"""The tools that a sandbox offers, and a look at which of them it lacks."""

from .jobs import job_value
from .protocol import Sandbox

# For the native sandbox, this package's dependencies and its `data` extra have these, and the font.
DATA_PACKAGES = (
    "chardet", "duckdb", "jinja2", "odfpy", "pdfplumber", "plotly", "pyarrow", "pydantic", "pypdf",
    "python-calamine", "reportlab", "scikit-learn", "scipy", "seaborn", "tabulate", "xlrd", "xlwt",
)  # fmt: skip
# Debian's names. Where its packages cannot be had, a wheel holds the same font.
SYSTEM_TOOLS = ("git", "fonts-noto-cjk")
FONT_PACKAGE = "noto-cjk-sans-otc"


async def missing_tools(sandbox: Sandbox) -> list[str]:
    """The Python packages and system tools that an analyst would miss."""
    packages = ["pandas", "matplotlib", "openpyxl", "markdownify", "pytest", *DATA_PACKAGES]
    missing = await job_value(sandbox, "toolkit.missing_tools", requirements=packages)
    return [name for name in (*packages, *SYSTEM_TOOLS) if name in missing]
