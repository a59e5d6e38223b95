import pytest


@pytest.fixture
def playing(provider, kind):
    """Gives the flags for a sandbox and for a model that plays these replies."""
    return lambda *replies: [*provider.play(*replies), "--sandbox", kind]
