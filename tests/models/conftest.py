import pytest
from support.services import sign_in_to_the_clouds

from freeact_reflexion import Message, Request
from freeact_reflexion.common.masking import Masker
from freeact_reflexion.models.model_client import Budget, ModelClient


@pytest.fixture
def clouds(provider, here, monkeypatch):
    sign_in_to_the_clouds(provider, here, monkeypatch)


@pytest.fixture
def call(provider):
    """Calls a model as the agent would, with no sandbox, and returns the reply. `call.events` has the rest."""

    async def call(model, *replies, messages=()):
        provider.play(*replies)
        client = ModelClient(model, Masker(), Budget(), call.events.append)
        return await client.call(Request("You solve tasks.", tuple(messages) or (Message("user", "Go."),)))

    call.events = []
    return call
