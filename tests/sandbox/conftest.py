import pytest

from freeact_reflexion import execution_environment


@pytest.fixture(scope="session")
async def shared(backend, tmp_path_factory):
    async with execution_environment(workspace_path=tmp_path_factory.mktemp("shared"), sandbox=backend) as env:
        yield env


@pytest.fixture
async def run(shared):
    """Executes in a fresh kernel of each backend's one sandbox."""
    await shared.executor.reset()
    return shared.executor.execute
