"""What an adapter is given: where to call, as whom, and with what options."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..errors import ModelError
from .presets import Provider


@dataclass(frozen=True)
class Endpoint:
    """All that an adapter needs.

    `key_name` says where the key came from. `account` holds a cloud's region, project or credentials. `refused`
    names the optional parts of a request that this model has refused, and that are left out from then on.
    """

    name: str
    model_id: str
    provider: Provider
    api_key: str = field(repr=False)
    base_url: str | None
    temperature: float | None
    max_tokens: int | None
    refused: frozenset[str] = frozenset()
    key_name: str = ""
    account: Mapping[str, str] = field(default_factory=dict, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    request_options: Mapping[str, Any] = field(default_factory=dict)
    reasoning_effort: str | None = None
    context_window: int | None = None

    def body(self, **fields: Any) -> dict[str, Any]:
        """A request's body: the fields that have a value and were not refused, under the user's own options."""
        wanted = {name: value for name, value in fields.items() if value is not None and name not in self.refused}
        return merged(wanted, self.request_options)


class OptionRefusedError(ModelError):
    """The model does not take an optional part of the request, which can go again without it."""

    def __init__(self, option: str, message: str = "") -> None:
        super().__init__(message or option)
        self.option = option


def merged(fields: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Apply a JSON merge patch: objects are merged, and None removes a field."""
    result = dict(fields)
    for name, value in changes.items():
        if value is None:
            result.pop(name, None)
        elif isinstance(value, Mapping):
            result[name] = merged(result[name] if isinstance(result.get(name), Mapping) else {}, value)
        else:
            result[name] = value
    return result
