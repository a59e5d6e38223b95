import runpy
import tomllib
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement
from support import ROOT


@pytest.fixture(scope="session")
def declared():
    """The requirements in pyproject.toml, by extra. Those of the base install are under None."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = {None: project["dependencies"], **project["optional-dependencies"]}
    return {extra: list(map(Requirement, texts)) for extra, texts in groups.items()}


@pytest.fixture(scope="session")
def wheels():
    """The script .ci/wheels."""
    return SimpleNamespace(**runpy.run_path(str(ROOT / ".ci/wheels")))
