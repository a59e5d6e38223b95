"""One long session against every adapter. The server refuses any request that the real service would."""

import json

import pytest
from support import cancel_at, events_of, of_kind
from support.provider import Refuse, Say
from support.services import SERVICES, model_of

from freeact_reflexion import CodeActAgent, execution_environment
from freeact_reflexion import events as e

PLOT = "from PIL import Image\ndisplay(Image.new('RGB', (40, 30), 'red'))"
PNG = "iVBORw0KGgo"
# Each hands over to one of another wire, and odd ids reach each wire that minds them.
SUCCESSORS = {
    "anthropic": "gemini 2",
    "bedrock": "chat with tools",
    "claude on vertex": "ollama with tools",
    "gemini": "anthropic",
    "gemini 2": "responses",
    "gemini on vertex": "openrouter",
    "responses": "gemini",
    "azure": "mistral",
    "azure with a version": "bedrock",
    "chat": "gemini on vertex",
    "chat with tools": "azure",
    "kimi": "anthropic",
    "mistral": "claude on vertex",
    "openrouter": "chat",
    "ollama": "chat with tools",
    "ollama with tools": "kimi",
}


@pytest.fixture(scope="module")
async def one_sandbox(tmp_path_factory, native):
    async with execution_environment(workspace_path=tmp_path_factory.mktemp("w"), sandbox=native) as env:
        yield env


@pytest.mark.parametrize("service", SERVICES)
async def test_a_long_session(service, one_sandbox, provider, clouds):
    first, second = model_of(service, provider), model_of(SUCCESSORS[service], provider)
    agent = CodeActAgent(first, one_sandbox.executor, memory=False, skills=False)

    async def turn(task, *replies, **options):
        provider.play(*replies)
        events = await events_of(agent.run(task, **options))
        assert not provider.replies
        assert events[-1].response.text == "Done."
        return events

    def last_request():
        return json.dumps(provider.actions[-1])

    await turn(
        "Plot it.",
        Say("\n\n", [f"total = 1\n{PLOT}", "total = 2"], "Two calls at once."),
        Say("That one next.", "print(totl)", "Hmm."),
        Say(code="print(' ')"),
        Say("Done.", thinking="So."),
    )
    assert (PNG in last_request()) == first.info.vision
    assert "NameError" in last_request()

    provider.play(Say(code=f"{PLOT}\nprint('begun')\n__import__('time').sleep(60)", thinking="Slow."))
    await cancel_at(agent.run("Wait."), e.OutputChunk)
    provider.play(Refuse(401))
    with pytest.raises(Exception, match="401"):
        await agent.run("Meet a fault.").response()
    await turn("Go on.", Say(code="total = 3", thinking="Hmm."), "Done.")
    assert "interrupted this action" in last_request()

    await agent.undo()
    events = await turn(
        "Try twice.",
        Say(code="print(total)", thinking="Hmm."),
        "Wrong.",
        Say(code=PLOT, thinking="Again."),
        "Done.",
        check=lambda attempt: attempt.answer == "Done.",
    )
    assert (events[-1].response.attempts, events[-1].response.steps[0].result.text) == (2, "1")
    assert "total = 3" not in last_request()

    await turn("Plot again.", Say(code=PLOT, thinking="Hmm."), "Done.")
    agent = CodeActAgent(second, one_sandbox.executor, memory=False, skills=False, session=agent.session)
    await agent.resume()
    await turn("Take over.", Say(code=PLOT, thinking="My turn."), "Done.")
    assert "Plot it." in last_request()

    agent.model = first
    await turn("Take it back.", Say(code="print(total)", thinking="Back."), "Done.")
    provider.max_characters = len(last_request()) + 4000
    steps = [Say(code=f"print({n}, 'x' * 1500)", thinking="Hmm.") for n in range(4)]
    events = await turn("Fill the window.", *steps, "Done.")
    assert of_kind(events, e.Compacted)
    assert "Fill the window." in last_request()
