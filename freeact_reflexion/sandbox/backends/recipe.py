"""What goes into a sandbox image."""

import hashlib
import io
import re
import tarfile
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import IO

from ...errors import InputError
from ..toolkit import DATA_PACKAGES, FONT_PACKAGE, SYSTEM_TOOLS

REPOSITORY = "freeact-reflexion"
# The number goes up with each change to the Dockerfile that users should get.
DEFAULT_TAG = f"{REPOSITORY}:2"
# The first release's image, which had no tools for data. The languages' images need none, and keep this name.
FIRST_TAG = f"{REPOSITORY}:1"
DEFAULT_BASE = "python:3.12-slim"
PACKAGES = ("ipykernel>=7.1,<8", "pandas", "matplotlib", "openpyxl", "markdownify")
# A folder of wheels that was filled for the first release lacks these.
TEST_PACKAGES = ("pytest>=8", "pytest-asyncio>=1")

_TAG = re.compile(r"[\w][\w.:/@-]*", re.ASCII)


@dataclass(frozen=True)
class Recipe:
    """With `wheels`, packages come from that folder alone, so the build needs no network."""

    tag: str = DEFAULT_TAG
    base: str = DEFAULT_BASE
    packages: tuple[str, ...] = ()
    wheels: Path | None = None
    system_packages: tuple[str, ...] = ()
    has_data_tools: bool = True

    def __post_init__(self) -> None:
        for name in (self.tag, self.base):
            if not _TAG.fullmatch(name):
                raise InputError(f"{name!r} is not an image name. Write it as name or name:tag.")
        if self.wheels and not self._wheel_files():
            raise InputError(f"There are no wheels in {self.wheels}. Fill it with `pip wheel`.")

    def arguments(self) -> dict[str, str]:
        """The Dockerfile's. Without a network, the tools are those that the folder and the base have."""
        data = self._available(*DATA_PACKAGES, *([FONT_PACKAGE] if self.wheels else [])) if self.has_data_tools else []
        return {
            "BASE": self.base,
            "PIP_OPTIONS": "--no-index" if self.wheels else "",
            "SYSTEM_PACKAGES": " ".join(self.system_packages),
            "DATA_PACKAGES": " ".join(data),
            "SYSTEM_TOOLS": " ".join(SYSTEM_TOOLS) if self.has_data_tools and not self.wheels else "",
        }

    def write_context(self, file: IO[bytes]) -> None:
        requirements = "\n".join((*PACKAGES, *self._available(*TEST_PACKAGES), *self.packages))
        texts = {"Dockerfile": _dockerfile("Dockerfile"), "inputs/requirements.txt": requirements.encode()}
        _write_archive(file, texts, self._wheel_files())

    def _available(self, *requirements: str) -> list[str]:
        from packaging.requirements import Requirement
        from packaging.utils import canonicalize_name

        present = {canonicalize_name(wheel.name.partition("-")[0]) for wheel in self._wheel_files()}
        return [text for text in requirements if not self.wheels or Requirement(text).name in present]

    def _wheel_files(self) -> list[Path]:
        return sorted(self.wheels.glob("*.whl")) if self.wheels else []


@dataclass(frozen=True)
class HomeRecipe:
    """A copy of the image with the id `base`, in which any user can run the Python that lies in a home folder."""

    base: str

    @property
    def tag(self) -> str:
        digest = hashlib.sha256(self.base.encode() + _dockerfile("Dockerfile.home")).hexdigest()
        return f"{REPOSITORY}:copy-{digest[:12]}"

    def write_context(self, file: IO[bytes]) -> None:
        _write_archive(file, {"Dockerfile": _dockerfile("Dockerfile.home")}, [])


def _dockerfile(name: str) -> bytes:
    return resources.files(__package__).joinpath(name).read_bytes()


def _write_archive(file: IO[bytes], texts: dict[str, bytes], wheels: list[Path]) -> None:
    with tarfile.open(fileobj=file, mode="w", dereference=True) as archive:
        for name, content in texts.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
        for wheel in wheels:
            archive.add(wheel, f"inputs/{wheel.name}")
    file.seek(0)
