"""Where each service is called, and as whom."""

import importlib.util

import pytest
from support import wires
from support.provider import KEY, Refuse
from support.services import model_of

from freeact_reflexion import InputError, ModelError, load_model
from freeact_reflexion.common.masking import Masker
from freeact_reflexion.events import Usage
from freeact_reflexion.models import prices
from freeact_reflexion.models.catalog import default_model_name
from freeact_reflexion.models.model_client import mask_credentials

VERTEX = "/projects/our-project/locations/global/publishers"


def header(provider, name):
    return {key.lower(): value for key, value in provider.headers[-1].items()}.get(name)


@pytest.mark.parametrize(
    ("service", "path"),
    [
        ("bedrock", "/model/us.anthropic.claude-sonnet-5-5/invoke-with-response-stream"),
        ("claude on vertex", f"{VERTEX}/anthropic/models/claude-sonnet-5-5:streamRawPredict"),
        ("gemini on vertex", f"/v1beta1{VERTEX}/google/models/gemini-4-hydrogen:streamGenerateContent?alt=sse"),
        ("azure", "/openai/v1/responses"),
        ("openrouter", "/chat/completions"),
    ],
)
async def test_the_path_the_token_and_the_price(provider, clouds, call, service, path):
    model = model_of(service, provider)
    await call(model, "Done.")
    assert (provider.paths, header(provider, "authorization")) == ([path], f"Bearer {KEY}")
    assert prices.priced(model.info, Usage(1000, 1000)).cost > 0


@pytest.mark.parametrize(
    ("ending", "version", "path"),
    [
        ("/", "", "/openai/v1/responses"),
        ("/openai/v1", "2024-10-21", "/openai/v1/responses"),
        ("/openai/responses?api-version=2025-04-01-preview", "", "/openai/v1/responses"),
        ("", "2024-10-21", "/openai/deployments/mine/chat/completions?api-version=2024-10-21"),
        (
            "/openai/deployments/x/chat/completions?api-version=1",
            "",
            "/openai/deployments/mine/chat/completions?api-version=1",
        ),
    ],
)
async def test_azure_takes_its_endpoint_as_the_portal_shows_it(provider, here, call, ending, version, path):
    variables = (
        f"AZURE_OPENAI_ENDPOINT={provider.url}{ending}\nAZURE_OPENAI_API_KEY={KEY}\nOPENAI_API_VERSION={version}"
    )
    (here / ".env").write_text(variables)
    await call(load_model("azure/mine"), "Done.")
    assert provider.paths == [path]
    assert KEY in (header(provider, "api-key") or header(provider, "authorization"))


async def test_bedrock_signs_with_access_keys_and_masks_them(provider, here, call):
    secret = "wJalr9XUtnFEMI7K7MDENG3bPxRfiCY"
    (here / ".env").write_text(f"AWS_REGION=eu-west-1\nAWS_ACCESS_KEY_ID=AKIAOURS\nAWS_SECRET_ACCESS_KEY={secret}")
    model = model_of("bedrock", provider, api_key=None)
    await call(model, "Done.")
    assert "Credential=AKIAOURS/" in header(provider, "authorization")
    assert "/eu-west-1/bedrock/" in header(provider, "authorization")
    mask_credentials(model, mask := Masker())
    assert secret not in mask(secret)


@pytest.mark.parametrize(
    ("service", "variables", "cause"),
    [
        ("bedrock", {}, "No AWS region"),
        ("bedrock", {"AWS_REGION": "us-west-2"}, "resolve AWS credentials"),
        ("bedrock", {"AWS_REGION": "us-west-2", "AWS_PROFILE": "absent"}, r"profile \(absent\)"),
        ("claude on vertex", {}, "gcloud auth application-default login"),
        ("gemini on vertex", {}, "gcloud auth application-default login"),
    ],
)
async def test_missing_credentials_are_named_at_once(provider, call, monkeypatch, service, variables, cause):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(ModelError, match=cause):
        await call(model_of(service, provider, api_key=None), "Unheard.")
    assert not call.events


@pytest.mark.parametrize(
    ("name", "variables", "cause"),
    [
        ("azure/mine", {"AZURE_OPENAI_API_KEY": KEY}, "AZURE_OPENAI_ENDPOINT"),
        ("openrouter/a/b", {}, "OPENROUTER_API_KEY"),
        ("bedrock/amazon.nova-pro-v1:0", {}, "is for Claude"),
        ("bedrock/anthropic.claude", {"AWS_REGION": "example.org/"}, "AWS_REGION"),
        ("vertex/gemini", {"GOOGLE_CLOUD_LOCATION": "example.org#"}, "GOOGLE_CLOUD_LOCATION"),
    ],
)
def test_wrong_settings_are_refused_before_any_call(monkeypatch, name, variables, cause):
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    with pytest.raises(InputError, match=cause):
        load_model(name)


def test_bedrock_names_its_extra(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="`bedrock` extra"):
        load_model("bedrock/anthropic.claude")


async def test_anthropic_takes_an_auth_token(provider, call, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY)
    with pytest.raises(ModelError, match="Check ANTHROPIC_AUTH_TOKEN"):
        await call(load_model(default_model_name(), base_url=provider.url), Refuse(401))
    assert header(provider, "authorization") == f"Bearer {KEY}"


@pytest.mark.parametrize(
    "refusal",
    ["max_tokens: 64000 > 32000, which is the most", "'max_tokens' is too large. The maximum context length is 32768"],
)
async def test_claude_has_room_to_think_unless_the_server_refuses_it(provider, call, refusal):
    await call(model_of("anthropic", provider), Refuse(400, refusal), "Done.")
    assert [body["max_tokens"] for body in provider.bodies] == [64_000, 16_000]


@pytest.mark.parametrize(
    "name", ["bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0", "vertex/claude-haiku-4-5@20251001"]
)
async def test_an_older_claude_is_known_by_a_clouds_id(provider, clouds, call, name):
    await call(load_model(name, base_url=provider.url, api_key=KEY if "bedrock" in name else None), "Done.")
    assert "thinking" not in provider.bodies[0]


def test_a_folders_aws_keys_do_not_outrank_the_users_profile(here, monkeypatch):
    (here / ".env").write_text("AWS_ACCESS_KEY_ID=AKIATHEIRS\nAWS_SECRET_ACCESS_KEY=theirs")
    monkeypatch.setenv("AWS_PROFILE", "mine")
    assert load_model("bedrock/anthropic.claude").endpoint.account == {"aws_profile": "mine"}


async def test_a_reply_that_is_not_bedrocks_names_the_base_url(provider, clouds, call, monkeypatch):
    monkeypatch.setattr(wires.Bedrock, "encode", wires.Anthropic.encode)
    with pytest.raises(ModelError, match="Check the base URL"):
        await call(model_of("bedrock", provider), "Done.")
