import json

import pytest
from support import cli
from support.provider import KEY, Refuse, Say
from support.services import sign_in_to_the_clouds

from freeact_reflexion.app import config
from freeact_reflexion.app.live_checks import live_checks
from freeact_reflexion.cli.arguments import parse

PNG = "iVBORw0KGgo"


def capable(body):
    text = json.dumps(body)
    if PNG in text:
        return "Red."
    return Say(code="print(6 * 7)", thinking="Hmm.") if "6 * 7" in text and '"42"' not in text else "OK"


@pytest.fixture
def check(provider):
    async def check(model, *flags):
        provider.answer = model
        config.complete(arguments := parse(["doctor", "--base-url", provider.url, *flags]), may_ask=False)
        return {name: outcome async for name, outcome in live_checks(arguments)}

    return check


@pytest.mark.parametrize(
    "name", ["anthropic/a", "gemini/a", "openai-responses/a", "deepseek/deepseek-flash", "ollama/a", "bedrock/claude"]
)
async def test_a_capable_model_passes_in_four_calls(check, provider, here, monkeypatch, name):
    sign_in_to_the_clouds(provider, here, monkeypatch)
    outcomes = await check(capable, "--model-name", name, "--api-key", KEY)
    assert [name for name, outcome in outcomes.items() if outcome.ok] == ["text", "tool call", "vision"]
    assert len(provider.paths) == 4


async def test_what_works_but_is_off_is_recommended(check):
    outcomes = await check(capable, "--model-name", "openai/a")
    assert "--actions tool uses it" in outcomes["tool call"].detail
    assert "--vision on uses it" in outcomes["vision"].detail


@pytest.mark.parametrize(("actions", "blocks"), [("tool", True), ("fenced", False)])
async def test_refused_tools_matter_only_when_they_are_on(check, actions, blocks):
    def plain(body):
        return Refuse(400, "This model does not support tools") if "tools" in body else "Blue."

    outcomes = await check(plain, "--model-name", "openai/a", "--actions", actions)
    assert (outcomes["tool call"].ok, outcomes["tool call"].blocks) == (False, blocks)
    assert "Shown a red square, it replied 'Blue.'" in outcomes["vision"].detail


def test_a_fault_is_reported_after_one_call_and_only_with_live(provider, kind):
    provider.critique = Refuse(503, f"Down for {KEY}")
    words = ["doctor", "--json", "--sandbox", kind, "--api-key", KEY, *provider.play("Unused.")]
    done = cli(*words, "--live")
    report = json.loads(done.stdout)
    assert (done.returncode, report["text"]["ok"], len(provider.bodies)) == (1, False, 1)
    assert report["text"]["detail"] == "openai/test is overloaded (503: Down for [key])."
    assert (cli(*words).returncode, len(provider.bodies)) == (0, 1)
