"""The providers, as data. A new one that speaks a known protocol needs only a row here."""

from dataclasses import dataclass
from typing import Literal

from .base import ActionFormat, Price


@dataclass(frozen=True)
class Provider:
    """`wire` names a module in `wire/`, and `price_list` a provider in genai-prices.

    `keys` and `url_name` are environment variables. `at_other_url` takes this row's place when the
    user gives a base URL. `service` names one that departs from its wire's usual form.
    """

    wire: str
    default_id: str
    base_url: str
    keys: tuple[str, ...] = ()
    needs_key: bool = True
    url_name: str = ""
    actions: ActionFormat = "fenced"
    vision: bool = False
    price_list: str = ""
    price: Price | None = None
    at_other_url: "Provider | None" = None
    service: Literal["", "azure", "bedrock", "vertex", "deepseek", "openrouter"] = ""


def _openai(at_other_url: Provider | None) -> Provider:
    return Provider(
        "responses", "gpt-6.2-sol", "https://api.openai.com/v1", ("OPENAI_API_KEY",),
        url_name="OPENAI_BASE_URL", actions="tool", vision=True, price_list="openai",
        at_other_url=at_other_url,
    )  # fmt: skip


PROVIDERS = {
    # Not the newest Sonnet, but the newest whose price is known, which cost limits need.
    "anthropic": Provider(
        "anthropic", "claude-sonnet-5-5", "https://api.anthropic.com", ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        url_name="ANTHROPIC_BASE_URL", actions="tool", vision=True, price_list="anthropic",
    ),
    "gemini": Provider(
        "gemini", "gemini-4-hydrogen", "https://generativelanguage.googleapis.com",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        url_name="GOOGLE_GEMINI_BASE_URL", actions="tool", vision=True, price_list="google",
    ),
    "openai": _openai(Provider("chat_completions", "", "", ("OPENAI_API_KEY",), needs_key=False)),
    "openai-responses": _openai(None),
    "ollama": Provider(
        "ollama", "qwen2.5-coder", "http://localhost:11434/v1", needs_key=False, url_name="OLLAMA_HOST",
        price=Price(0, 0),
    ),
    "deepseek": Provider(
        "chat_completions", "deepseek-flash", "https://api.deepseek.com", ("DEEPSEEK_API_KEY",),
        price_list="deepseek", service="deepseek",
    ),
    "qwen": Provider(
        "chat_completions", "Qwen/Qwen3-Coder-480B-A35B-Instruct:together", "https://router.huggingface.co/v1",
        ("HF_TOKEN",), price_list="huggingface_together",
    ),
    "openrouter": Provider(
        "chat_completions", "anthropic/claude-sonnet-5.5", "https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",),
        actions="tool", vision=True, price_list="openrouter", service="openrouter",
    ),
    # An id is the name of the user's own deployment.
    "azure": Provider(
        "responses", "", "", ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"), url_name="AZURE_OPENAI_ENDPOINT",
        actions="tool", vision=True, price_list="azure", service="azure",
    ),
    "bedrock": Provider(
        "anthropic", "global.anthropic.claude-sonnet-5-5", "", ("AWS_BEARER_TOKEN_BEDROCK",), needs_key=False,
        url_name="ANTHROPIC_BEDROCK_BASE_URL", actions="tool", vision=True, price_list="aws", service="bedrock",
    ),
    "vertex": Provider(
        "gemini", "gemini-4-hydrogen", "", needs_key=False, actions="tool", vision=True, price_list="google",
        service="vertex",
    ),
}  # fmt: skip

# With no model named, the first of these whose key is set is used.
PREFERRED = ("anthropic", "gemini", "openai")
