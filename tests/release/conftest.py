import tarfile
from pathlib import Path

import pytest

collect_ignore_glob = ["*/examples/*"]

ARCHIVES = sorted(Path(__file__).parent.glob("workspace-*.tar.gz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def stored(request, here):
    """The workspace that a release wrote, unpacked somewhere else."""
    with tarfile.open(request.param) as archive:
        archive.extractall(here, filter="tar")
    return here / "workspace"
