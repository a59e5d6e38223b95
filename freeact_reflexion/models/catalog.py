"""Turns a name such as `anthropic/claude-sonnet-5-5` into a model."""

import difflib
from typing import Unpack

from ..errors import InputError
from ..storage import settings
from .local.embedded import default_id
from .local.model import LocalModel
from .model_options import ModelOptions
from .ollama import OllamaModel
from .presets import PREFERRED, PROVIDERS
from .remote import RemoteModel


def default_model_name() -> str:
    for prefix in PREFERRED:
        if any(map(settings.lookup, PROVIDERS[prefix].keys)):
            return f"{prefix}/{PROVIDERS[prefix].default_id}"
    return f"local/{default_id()}"


def load_model(model_name: str | None = None, **options: Unpack[ModelOptions]) -> LocalModel | RemoteModel:
    """Make a model from a name such as `anthropic/ID`.

    With no name: the first of Anthropic, Gemini and OpenAI with a key, else the embedded model.
    """
    if model_name is None and (options.get("base_url") or options.get("api_key")):
        raise InputError("--base-url and --api-key need a model, such as --model-name openai/NAME.")
    name = default_model_name() if model_name is None else model_name
    prefix, _, model_id = name.partition("/")
    known = [*PROVIDERS, "local"]
    if prefix not in known or not model_id:
        close = difflib.get_close_matches(prefix.lower(), known, n=1) if model_id else []
        guess = f" Did you mean {close[0]}/{model_id}?" if close else ""
        raise InputError(f"Unknown model {name!r}.{guess} Write PROVIDER/ID, with one of: {', '.join(known)}.")
    if prefix == "local":
        return LocalModel(name, **options)
    return OllamaModel(name, **options) if prefix == "ollama" else RemoteModel(name, **options)
