import tarfile
from pathlib import Path

import pytest

collect_ignore_glob = ["*/examples/*"]

ARCHIVES = sorted(Path(__file__).parent.glob("workspace-*.tar.gz"))


@pytest.fixture(params=range(1, len(ARCHIVES) + 1), ids="version {}".format)
def version(request):
    return request.param


@pytest.fixture
def stored(version, here):
    """The workspace that a release wrote, unpacked somewhere else."""
    with tarfile.open(Path(__file__).parent / f"workspace-{version}.tar.gz") as archive:
        archive.extractall(here, filter="tar")
    return here / "workspace"
