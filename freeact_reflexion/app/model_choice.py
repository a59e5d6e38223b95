"""Turns the settings into models. Nothing here is slow, so a wrong name or a missing key is told at once."""

from argparse import Namespace
from dataclasses import dataclass

from ..events import Emit, Notice
from ..models.base import Price
from ..models.catalog import EMBEDDED, load_model
from ..models.local.model import LocalModel
from ..models.remote import ModelOptions, RemoteModel

Chosen = LocalModel | RemoteModel


@dataclass(frozen=True)
class Models:
    actor: Chosen
    reflector: Chosen | None
    rotation: list[Chosen]

    async def prepare(self) -> None:
        for model in filter(None, (self.actor, self.reflector, *self.rotation)):
            await model.prepare()


def choose_models(arguments: Namespace, emit: Emit) -> Models:
    a = arguments
    own: ModelOptions = {
        "actions": a.actions,
        "vision": a.vision,
        "small": a.small,
        "context_window": a.context_window,
        "price": a.price and Price(*a.price),
    }
    actor = load_model(a.model_name, **_shared(a, True), **own)  # type: ignore[misc]
    if a.model_name is None and actor.info.name == EMBEDDED:
        keys = "ANTHROPIC_API_KEY, GEMINI_API_KEY or OPENAI_API_KEY"
        emit(Notice(f"No model key, so using the small embedded model (3.4 GB). For far better work, set {keys}."))
    reflector = another_model(a.reflector_model, a, actor) if a.reflector_model else None
    return Models(actor, reflector, [another_model(name, a, actor) for name in a.rotate_model])


def another_model(name: str, arguments: Namespace, first: Chosen) -> Chosen:
    """It shares the server, the key and a given price with the first model, if it has the same provider."""
    if name == first.info.name:
        return first
    same_provider = name.partition("/")[0] == first.info.name.partition("/")[0]
    price = Price(*arguments.price) if arguments.price and same_provider else None
    options = _shared(arguments, same_provider)
    options["price"] = price
    return load_model(name, **options)


def _shared(arguments: Namespace, server: bool) -> ModelOptions:
    options: ModelOptions = {"temperature": arguments.temperature, "max_tokens": arguments.max_tokens}
    return {**options, "base_url": arguments.base_url, "api_key": arguments.api_key} if server else options
