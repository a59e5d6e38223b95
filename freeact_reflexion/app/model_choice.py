"""Turns the settings into models. Nothing here is slow, so a wrong name or a missing key is told at once."""

from argparse import Namespace
from dataclasses import dataclass

from ..events import Emit, Notice
from ..models.base import ModelInfo, Price
from ..models.catalog import load_model
from ..models.local.embedded import better_one
from ..models.local.model import LocalModel, report_first_run, start_loading
from ..models.model_options import ModelOptions
from ..models.remote import RemoteModel
from .request_settings import headers_from, request_options_from

Chosen = LocalModel | RemoteModel


@dataclass(frozen=True)
class Models:
    actor: Chosen
    reflector: Chosen | None
    rotation: list[Chosen]
    sub: Chosen | None = None

    @property
    def all(self) -> list[Chosen]:
        return [model for model in (self.actor, self.reflector, self.sub, *self.rotation) if model]

    async def check(self) -> None:
        """Raise if one of them cannot be used. Nothing is downloaded."""
        for model in self.all:
            await model.prepare()

    async def prepare(self) -> None:
        """After the check, a local model gets ready in the background, while the caller starts the sandbox."""
        await self.check()
        if isinstance(self.actor, LocalModel):
            start_loading(self.actor)


def choose_models(arguments: Namespace, emit: Emit, on_screen: Emit | None = None) -> Models:
    """Given `on_screen`, what is only for a person to read goes there, and not into a program's stream of events."""
    a = arguments
    own: ModelOptions = {
        "actions": a.actions,
        "vision": a.vision,
        "small": a.small,
        "context_window": a.context_window,
        "reasoning_effort": a.reasoning_effort,
        "price": a.price and Price(*a.price),
    }
    actor = load_model(a.model_name, **_shared(a, True), **own)  # type: ignore[misc]
    if a.model_name is None and isinstance(actor, LocalModel):
        from ..models.local.alternatives import alternatives

        better = alternatives("ANTHROPIC_API_KEY, GEMINI_API_KEY or OPENAI_API_KEY")
        advice = f"For far better work, {better}.{better_one(actor.info.name)}"
        emit(Notice(f"No model key, so using the small embedded model. {advice}"))
    if isinstance(actor, RemoteModel) and actor.given_url:
        (on_screen or emit)(Notice(_what_is_in_force(actor.info)))
    reflector = another_model(a.reflector_model, a, actor) if a.reflector_model else None
    sub = another_model(a.sub_model, a, actor) if a.sub_model else None
    models = Models(actor, reflector, [another_model(name, a, actor) for name in a.rotate_model], sub)
    for model in models.all:
        report_first_run(model, emit, only_there=True)
    return models


def another_model(name: str, arguments: Namespace, first: Chosen) -> Chosen:
    """With the first model's provider, it shares its server, key, headers, request options and any given price."""
    if name == first.info.name:
        return first
    same_provider = name.partition("/")[0] == first.info.name.partition("/")[0]
    price = Price(*arguments.price) if arguments.price and same_provider else None
    options = _shared(arguments, same_provider)
    options["price"] = price
    return load_model(name, **options)


def _shared(arguments: Namespace, server: bool) -> ModelOptions:
    options: ModelOptions = {"temperature": arguments.temperature, "max_tokens": arguments.max_tokens}
    if server:
        options["base_url"], options["api_key"] = arguments.base_url, arguments.api_key
        options["headers"] = headers_from(arguments.header or [])
        options["request_options"] = request_options_from(arguments.request_option or [])
    return options


def _what_is_in_force(info: ModelInfo) -> str:
    """What another server can do is not known, so the user should know what is assumed."""
    actions = "tool calls (or --actions fenced)" if info.actions == "tool" else "fenced code (or --actions tool)"
    vision = "on (or --vision off)" if info.vision else "off (or --vision on)"
    return f"Actions are {actions}, and vision is {vision}."
