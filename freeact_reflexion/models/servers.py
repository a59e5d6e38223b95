"""Works out a provider's address and account from the forms in which users have them."""

import contextlib
import importlib.util
import ipaddress
import os
import re
from urllib.parse import parse_qs, urlsplit

from ..common.optional import needs_install
from ..errors import InputError
from ..storage import settings
from .presets import Provider

OLLAMA_PORT = 11434
_AWS_KEYS = {
    "aws_access_key": "AWS_ACCESS_KEY_ID",
    "aws_secret_key": "AWS_SECRET_ACCESS_KEY",
    "aws_session_token": "AWS_SESSION_TOKEN",
}


def given_url(provider: Provider, base_url: str | None) -> str | None:
    """The base URL that the user gave, directly or by the provider's variable."""
    url = base_url or (provider.url_name and settings.lookup(provider.url_name))
    if not url:
        return None
    with contextlib.suppress(ValueError):
        whole = ollama_url(url) if provider.wire == "ollama" and not base_url else url
        parts = urlsplit(whole)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return whole
    source = "" if base_url else f" in {provider.url_name}"
    raise InputError(f"{url!r}{source} is not a base URL. Write it as http://localhost:8080/v1.")


def ollama_url(host: str) -> str:
    """Read `OLLAMA_HOST` as Ollama does: the scheme, the host and the port may each be left out."""
    host = host.strip().strip("\"'")
    if host == "ollama.com":
        return "https://ollama.com"
    with contextlib.suppress(ValueError):
        host = f"[{ipaddress.IPv6Address(host)}]"
    has_scheme = "://" in host
    parts = urlsplit(host if has_scheme else f"http://{host}")
    # A server that listens everywhere is reached on loopback.
    name = {None: "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(parts.hostname, parts.hostname or "")
    port = parts.port if has_scheme or parts.port is not None else OLLAMA_PORT
    user, at, _ = parts.netloc.rpartition("@")
    netloc = user + at + (f"[{name}]" if ":" in name else name) + ("" if port is None else f":{port}")
    return parts._replace(netloc=netloc).geturl()


def azure_address(url: str | None) -> tuple[str, dict[str, str]]:
    """A resource's base URL and, for the versioned API, its version. The portal's whole target URI will do."""
    if not url:
        raise InputError("azure/ needs your resource. Set AZURE_OPENAI_ENDPOINT to https://NAME.openai.azure.com.")
    parts = urlsplit(url)
    root, _, rest = f"{parts.path}/".partition("/openai/")
    resource = parts._replace(path=root.rstrip("/"), query="", fragment="").geturl()
    version = parse_qs(parts.query).get("api-version", [settings.lookup("OPENAI_API_VERSION")])[0]
    if not version or version in ("v1", "preview") or rest.startswith(("v1/", "responses")):
        return f"{resource}/openai/v1/", {}
    return f"{resource}/openai/", {"api_version": version}


def bedrock_account(model_id: str, has_key: bool) -> dict[str, str]:
    """What the variables say, named as the SDK's arguments. The SDK looks for the rest in the AWS files."""
    if "." in model_id and not re.search(r"anthropic|claude|^arn:", model_id):
        raise InputError(
            f"bedrock/ is for Claude. For {model_id}, use openai/{model_id} with Bedrock's OpenAI-compatible "
            "base URL, and a Bedrock key as the API key."
        )
    if not importlib.util.find_spec("boto3"):
        raise InputError(needs_install("bedrock/", "bedrock"))
    account = {"aws_region": _name_in_url("AWS_REGION", "AWS_DEFAULT_REGION")}
    if not has_key:
        # All from one place, so that a folder's keys do not outrank the profile that the user has chosen.
        is_in_environment = os.environ.get("AWS_ACCESS_KEY_ID") or os.environ.get("AWS_PROFILE")
        value_of = os.environ.get if is_in_environment else settings.lookup
        names = _AWS_KEYS if value_of("AWS_ACCESS_KEY_ID") else {"aws_profile": "AWS_PROFILE"}
        account |= {argument: value_of(variable) for argument, variable in names.items()}
    return {name: value for name, value in account.items() if value}


def vertex_account() -> dict[str, str]:
    return {
        "project": _name_in_url("GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID") or "",
        "location": _name_in_url("GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION") or "global",
    }


def _name_in_url(*variables: str) -> str | None:
    """The first that is set. An SDK writes it into the address, so it must not be able to name another host."""
    for variable in variables:
        if value := (settings.lookup(variable) or "").strip():
            pattern = r"[a-z0-9][a-z0-9.:-]*" if "PROJECT" in variable else r"[a-z0-9-]+"
            if not re.fullmatch(pattern, value.lower()):
                raise InputError(f"{variable} is {value[:60]!r}, but must be an id of letters, digits and dashes.")
            return value.lower()
    return None
