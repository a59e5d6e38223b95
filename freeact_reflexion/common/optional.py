"""The parts of the product that an install may lack, and what to tell someone who needs one.

A part is absent if its extra was not asked for, or if a marker in pyproject.toml leaves its package out because that
has no wheel here.
"""

import importlib.util
import platform
from dataclasses import dataclass

from ..errors import InputError

_OTHER_PYTHON = (
    "install under Python {0} or earlier: give uv or pipx `--python {0}`, "
    "or in a clone delete .venv and run `make PYTHON=python{0}`"
)


@dataclass(frozen=True)
class OptionalPart:
    """`package` is the one that lacks wheels, and `instead` says how to do without the part."""

    name: str
    modules: tuple[str, ...]
    package: str
    instead: str
    extra: str | None = None
    # The last Python for which the package has a wheel. None stands for every Python, and () for none.
    last_python: tuple[int, ...] | None = None
    last_python_on_intel_mac: tuple[int, ...] | None = None

    def is_installed(self) -> bool:
        try:
            return all(map(importlib.util.find_spec, self.modules))
        except ModuleNotFoundError:  # The package above a dotted name is absent.
            return False

    def why_absent(self) -> str | None:
        """The cause and the way out, or None if the part is installed."""
        if self.is_installed():
            return None
        if no_wheel := self.why_no_wheel():
            return no_wheel
        return f"{needs_install(self.name, self.extra, self.package)} Or {self.instead}."

    def why_no_wheel(self) -> str | None:
        """As `why_absent`, where installing again would not help."""
        is_intel_mac = (platform.system(), platform.machine()) == ("Darwin", "x86_64")
        last = self.last_python_on_intel_mac if is_intel_mac else self.last_python
        python = tuple(map(int, platform.python_version_tuple()[:2]))
        if last is None or python <= last:
            return None
        needs = f"{self.name} needs {self.package}, which has no wheel for"
        if not last:
            arm = "On a Mac with Apple silicon, install under an arm64 Python"
            return f"{needs} Intel Macs. To do without it, {self.instead}. {arm}."
        where = f"Python {_dotted(python)}{' on Intel Macs' if is_intel_mac else ''}"
        return f"{needs} {where}. Either {self.instead}, or {_OTHER_PYTHON.format(_dotted(last))}."


def needs_install(part: str, extra: str | None, package: str = "") -> str:
    """A sentence with the command that installs the `extra`, or else the `package` of the base install."""
    from .installer import how_to_add  # Only now, so that the program starts sooner.

    needed = f"the `{extra}` extra" if extra else f"the package {package}"
    return f"{part} needs {needed}: {how_to_add(extra)}."


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


NATIVE_SANDBOX = OptionalPart(
    "The native sandbox",
    ("nono_py",),
    package="nono-py",
    instead="use Docker",
    last_python=(3, 14),
    last_python_on_intel_mac=(3, 14),
)
EMBEDDED_MODEL = OptionalPart(
    "The embedded model",
    ("mistralrs", "huggingface_hub"),
    package="mistralrs",
    instead="set ANTHROPIC_API_KEY, GEMINI_API_KEY or OPENAI_API_KEY, or run Ollama and name a model as ollama/NAME",
    extra="local",
    last_python_on_intel_mac=(),
)
RECALL_BY_MEANING = OptionalPart(
    "Recall by meaning",
    ("onnxruntime", "tokenizers", "huggingface_hub"),
    package="onnxruntime",
    instead="set FREEACT_RECALL_MODEL=off to recall by words alone",
    extra="recall",
    last_python=(3, 14),
    last_python_on_intel_mac=(3, 13),
)
RICH_OUTPUT = OptionalPart(
    "HTML or SVG output in a report",
    ("turbohtml",),
    package="turbohtml",
    instead="display plots as PNG and print tables, or export the session as .ipynb",
    last_python_on_intel_mac=(),
)


def require_opentelemetry(*modules: str) -> None:
    """The hook needs only its API, and the command line needs its SDK and an exporter too."""
    names = tuple(f"opentelemetry.{module}" for module in modules)
    part = OptionalPart("Tracing", names, package="opentelemetry-api", instead="leave tracing off", extra="otel")
    if reason := part.why_absent():
        raise InputError(reason)
