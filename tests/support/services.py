"""Every adapter, and every service that departs from its wire's usual form, pointed at a loopback server."""

import json
from functools import cache

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from freeact_reflexion import Price, load_model

from .provider import KEY

_TOOLS = {"actions": "tool", "vision": True, "price": Price(2, 10)}
SERVICES = {
    "anthropic": ("anthropic/claude-sonnet-5-5", {}),
    "bedrock": ("bedrock/us.anthropic.claude-sonnet-5-5", {}),
    "claude on vertex": ("vertex/claude-sonnet-5-5", {"api_key": None}),
    "gemini": ("gemini/gemini-4-hydrogen", {}),
    "gemini 2": ("gemini/gemini-2.5-pro", {}),
    "gemini on vertex": ("vertex/gemini-4-hydrogen", {"api_key": None}),
    "responses": ("openai-responses/gpt-6.2-sol", {}),
    "azure": ("azure/gpt-6.2-sol", {}),
    "azure with a version": ("azure/gpt-6.2-sol", {"base_url": "/openai/deployments/x?api-version=2025-04-01-preview"}),
    "chat": ("openai/any", {"price": Price(2, 10)}),
    "chat with tools": ("deepseek/deepseek-flash", {"actions": "tool", "vision": True}),
    "kimi": ("openai/kimi", _TOOLS),
    "mistral": ("openai/devstral", _TOOLS),
    "openrouter": ("openrouter/anthropic/claude-sonnet-5.5", {}),
    "ollama": ("ollama/any", {}),
    "ollama with tools": ("ollama/any", _TOOLS),
}


def model_of(service, provider, **options):
    name, usual = SERVICES[service]
    options = {"api_key": KEY, **usual, **options}
    return load_model(name, **options | {"base_url": provider.url + options.get("base_url", "")})


def sign_in_to_the_clouds(provider, folder, monkeypatch):
    """Name a region for AWS, and a service account whose tokens come from the loopback server."""
    account = {"type": "service_account", "project_id": "our-project", "client_email": "agent@example.org"}
    account |= {"private_key": _private_key(), "token_uri": f"{provider.url}/token"}
    (folder / "account.json").write_text(json.dumps(account))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(folder / "account.json"))
    monkeypatch.setenv("AWS_REGION", "eu-central-1")


@cache
def _private_key():
    form = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return rsa.generate_private_key(65537, 2048).private_bytes(*form).decode()
