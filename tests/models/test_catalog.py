import pytest
from support.provider import KEY, Refuse

import freeact_reflexion as f
from freeact_reflexion.events import Usage
from freeact_reflexion.models import prices
from freeact_reflexion.models.catalog import default_model_name


@pytest.mark.parametrize("preset", [f.Claude, f.Gemini, f.OpenAI, f.QwenCoder, f.DeepSeekV3, f.DeepSeekR1])
def test_every_default_has_a_known_price(preset):
    assert prices.priced(preset(api_key=KEY).info, Usage(1000, 1000)).cost > 0


def test_an_unknown_price_is_unknown_until_it_is_set():
    assert prices.priced(f.Claude("claude-next", api_key=KEY).info, Usage(1, 1)).cost is None
    assert prices.priced(f.ModelInfo("own"), Usage(1, 1, cost=0.5)).cost == 0.5
    given = f.Claude("claude-next", api_key=KEY, price=f.Price(2, 10))
    assert prices.priced(given.info, Usage(10**6, 10**5)).cost == 3


def test_the_default_is_the_first_provider_with_a_key(here, monkeypatch):
    assert default_model_name().startswith("local/HuggingFaceTB/SmolLM")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert default_model_name().startswith("openai/")
    (here / ".env").write_bytes(f"GEMINI_API_KEY={KEY}\r\n".encode("utf-16"))
    assert default_model_name().startswith("gemini/")


async def test_a_retired_id_is_sent_as_given_and_the_refusal_names_a_current_one(env, provider):
    provider.play(Refuse(404, "not found"))
    model = f.Claude(model_name="anthropic/claude-3-5-sonnet-20241022", base_url=provider.url, api_key=KEY)
    with pytest.raises(f.ModelError, match="anthropic/claude-sonnet-5-5"):
        await f.CodeActAgent(model, env.executor).run("Go.").response()
    assert provider.bodies[0]["model"] == "claude-3-5-sonnet-20241022"
    assert provider.bodies[0]["cache_control"] == {"type": "ephemeral"}


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("antropic/x", {}, "Did you mean anthropic/x"),
        ("gpt-4", {}, "PROVIDER/ID"),
        ("anthropic/x", {}, "ANTHROPIC_API_KEY"),
        ("openai/x", {"base_url": "localhost:80"}, "not a base URL"),
        ("ollama/x", {"temprature": 1}, "no option temprature"),
    ],
)
def test_a_wrong_model_is_refused_with_the_way_out(name, options, cause):
    with pytest.raises(f.InputError, match=cause):
        f.load_model(name, **options)
