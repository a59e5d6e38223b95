"""Sorts a provider's error into one that will pass, one that a change can avoid, and the rest."""

import contextlib
import re
import time
from collections.abc import Iterable, Mapping
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

from ...common.text import one_line
from ...errors import ContextOverflowError, ModelError, TransientModelError
from ..remote import Endpoint, OptionRefusedError

# Providers have no common code for these, only wording.
_OVERFLOW = re.compile(
    r"context[ _](length|window|size)|prompt is too long|input is too long|too many (input )?tokens"
    r"|(input|prompt) token count.*exceeds|maximum (context|prompt|sequence)|longer than the max"
    r"|exceeds the (model|max\w*).*(length|tokens)",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"api[ _-]?key.{0,12}(not valid|invalid|expired)", re.IGNORECASE)
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance", re.IGNORECASE)
_NO_MODEL = re.compile(r"model.{0,80}(not found|not exist|retired|deprecated|no longer)|model_not_found", re.IGNORECASE)


def fault(
    endpoint: Endpoint,
    status: int,
    message: str,
    headers: Mapping[str, str] | None = None,
    optional: Iterable[str] = (),
) -> ModelError:
    """`optional` lists the parameters that were sent and that the request could do without."""
    name, provider = endpoint.name, endpoint.provider
    said = one_line(message.replace(endpoint.api_key, "[key]") if endpoint.api_key else message).rstrip(".")
    if status in (401, 403) or _BAD_KEY.search(message):
        where = provider.keys[0] if provider.keys else "--api-key"
        return ModelError(f"{name} rejected the key ({status}: {said}). Check {where}.")
    if status == 402 or _NO_CREDIT.search(message):
        return ModelError(f"The account for {name} is out of credit ({said}).")
    if status == 413 or (status != 429 and _OVERFLOW.search(message)):
        return ContextOverflowError(f"The request is too long for {name} ({said}).")
    if status in (408, 409, 429) or status >= 500:
        problem = {429: "is rate-limited", 503: "is overloaded", 529: "is overloaded"}.get(status, "failed")
        return TransientModelError(f"{name} {problem} ({status}: {said}).", _retry_after(headers or {}, message))
    if status == 404 or _NO_MODEL.search(message):
        current = f"A current one is {name.partition('/')[0]}/{provider.default_id}."
        advice = current if provider.price_list and provider.needs_key else "Check the name and --base-url."
        return ModelError(f"The model {name} is unknown or retired ({status}: {said}). {advice}")
    for option in optional:
        if option in message.lower():
            return OptionRefusedError(option)
    return ModelError(f"{name} rejected the request ({status}: {said}).")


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
