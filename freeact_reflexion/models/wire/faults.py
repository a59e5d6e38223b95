"""Sorts a provider's error into one that will pass, one that a change can avoid, and the rest."""

import contextlib
import re
import time
from collections.abc import Collection, Mapping
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

from ...common.text import one_line
from ...errors import ContextOverflowError, ModelError, TransientModelError
from ..endpoint import Endpoint, OptionRefusedError

# Providers have no common code for these, only wording.
_OVERFLOW = re.compile(
    r"context[ _](length|window|size)|prompt is too long|input is too long|too many (input )?tokens"
    r"|(input|prompt) token count.*exceeds|maximum (context|prompt|sequence)|longer than the max"
    r"|exceeds the (model|max\w*).*(length|tokens)",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"api[ _-]?key.{0,12}(not valid|invalid|expired)", re.IGNORECASE)
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance", re.IGNORECASE)
_NO_MODEL = re.compile(
    r"model.{0,80}(not found|not exist|retired|deprecated|no longer|identifier is invalid)|model_not_found"
    r"|not a valid model|supported API model names",
    re.IGNORECASE,
)
_NO_TOOLS = re.compile(r"not support tools|support tool use|tool choice requires|tools param requires", re.IGNORECASE)
# How an optional part of a request is refused, where its name alone does not tell.
_REFUSALS = {
    "images": r"(support|accept).{0,40}(image|vision)|(image|vision).{0,60}(not|only) (supported|allowed)"
    r"|not a multimodal|unknown variant .image_url",
    "max_tokens": r"(unsupported|unknown|unrecognized|use).{0,40}max_(completion_)?tokens"
    r"|max_tokens.{0,40}(not (permitted|supported)|unsupported)",
    "reasoning": "reasoning|encrypted content",
    "long replies": "max_tokens|maximum tokens you requested",
}


def fault(
    endpoint: Endpoint,
    status: int,
    message: str,
    headers: Mapping[str, str] | None = None,
    optional: Collection[str] = (),
) -> ModelError:
    """`optional` lists the parts that were sent and that the request could do without."""
    name, provider = endpoint.name, endpoint.provider
    said = one_line(message.replace(endpoint.api_key, "[key]") if endpoint.api_key else message).rstrip(".")
    rejected = f"{name} rejected the request ({status}: {said})."
    if status in (401, 403) or _BAD_KEY.search(message):
        if provider.service in ("bedrock", "vertex"):
            return ModelError(f"{rejected} Check the credentials, and that they may use this model in this region.")
        where = endpoint.key_name or ("--api-key" if endpoint.api_key or not provider.keys else provider.keys[0])
        return ModelError(f"{name} rejected the key ({status}: {said}). Check {where}.")
    if status == 402 or _NO_CREDIT.search(message):
        return ModelError(f"The account for {name} is out of credit ({said}).")
    if "long replies" in optional and status == 400 and _refuses("long replies", message):
        return OptionRefusedError("long replies", rejected)  # vLLM words this as an overflow.
    if status == 413 or (status != 429 and _OVERFLOW.search(message)):
        return ContextOverflowError(f"The request is too long for {name} ({said}).")
    # llama.cpp says these two with the status 500, and OpenRouter with 404.
    if _NO_TOOLS.search(message):
        return ModelError(f"{name} takes no tool calls ({said}). Use --actions fenced.")
    if "images" in optional and _refuses("images", message):
        return OptionRefusedError("images", rejected)
    if status in (408, 409, 429) or status >= 500:
        problem = {429: "is rate-limited", 503: "is overloaded", 529: "is overloaded"}.get(status, "failed")
        return TransientModelError(f"{name} {problem} ({status}: {said}).", _retry_after(headers or {}, message))
    if status != 404 and (option := next((part for part in optional if _refuses(part, message)), None)):
        return OptionRefusedError(option, rejected)
    if status == 404 or _NO_MODEL.search(message):
        return ModelError(f"The model {name} is unknown or retired ({status}: {said}). {_what_to_name(endpoint)}")
    return ModelError(rejected)


def _refuses(option: str, message: str) -> bool:
    return bool(re.search(_REFUSALS.get(option, option), message, re.IGNORECASE))


def _what_to_name(endpoint: Endpoint) -> str:
    provider = endpoint.provider
    if provider.service == "azure":
        return "Write azure/ and the name of your deployment."
    if provider.price_list:
        return f"A current one is {endpoint.name.partition('/')[0]}/{provider.default_id}."
    return "Check the name and --base-url."


def disconnected(endpoint: Endpoint, error: BaseException) -> TransientModelError:
    cause = one_line(str(error.__cause__ or "") or str(error) or type(error).__name__).rstrip(".")
    host = urlsplit(endpoint.base_url or "").netloc.rpartition("@")[2]
    return TransientModelError(f"The connection to {endpoint.name}{host and ' at '}{host} failed ({cause}).")


def _retry_after(headers: Mapping[str, str], message: str) -> float | None:
    in_body = re.search(r"retry(?:Delay\W+| in )([\d.]+)s", message)
    value = headers.get("retry-after") or (in_body[1] if in_body else "")
    with contextlib.suppress(ValueError):
        return max(0.0, float(value))
    with contextlib.suppress(ValueError, TypeError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None
