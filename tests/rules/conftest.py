import pytest

from freeact_reflexion import Memory


@pytest.fixture
def memory(here):
    """The default workspace's memory, with the user's own rules."""
    return Memory(here / "workspace/memory.db", user_rules=True)
