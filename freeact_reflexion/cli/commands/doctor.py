"""`doctor`: what works on this machine, and how to fix the rest. It builds nothing."""

import os
import tempfile
from argparse import Namespace
from collections.abc import Awaitable, Callable

from ...app.live_checks import live_checks
from ...app.model_choice import choose_models
from ...common.optional import RECALL_BY_MEANING, RICH_OUTPUT
from ...common.text import counted
from ...environment import execution_environment
from ...errors import FreeactError, InputError, SandboxError
from ...events import Usage
from ...memory.store import Memory
from ...models import prices
from ...models.presets import PROVIDERS
from ...sandbox.backends import docker, image
from ...sandbox.backends.choosing import SandboxKind
from ...sandbox.backends.recipe import DEFAULT_TAG, FIRST_TAG
from ...sandbox.toolkit import missing_tools
from ...storage import settings
from ...storage.workspace import Workspace
from ..terminal.printing import print_json, say
from .skills import library_of


async def main(arguments: Namespace) -> int:
    """It fails only if no task could be run."""
    checks: dict[str, Callable[[Namespace], Awaitable[str]]] = {
        "keys": _keys, "model": _model, "docker": _docker, "image": _image, "native": _native, "workspace": _workspace,
        "optional": _optional,
    }  # fmt: skip
    results: dict[str, dict[str, bool | str]] = {}
    is_blocked = False

    def report(name: str, ok: bool, detail: str) -> None:
        results[name] = {"ok": ok, "detail": detail}
        if not arguments.json:
            say(f"{'ok  ' if ok else 'FIX '}  {name:<9}  {detail}")

    for name, check in checks.items():
        try:
            report(name, True, await check(arguments))
        except FreeactError as error:
            report(name, False, str(error))
        if name == "model" and arguments.live and results[name]["ok"]:
            async for call, outcome in live_checks(arguments):
                report(call, outcome.ok, outcome.detail)
                is_blocked |= outcome.blocks
    if arguments.json:
        print_json(results)
    ok = {name for name, result in results.items() if result["ok"]}
    sandboxes = {"docker": {"image"}, "native": {"native"}}.get(arguments.sandbox, {"image", "native"})
    return int(is_blocked or not ({"model", "workspace"} <= ok and ok & sandboxes))


async def _keys(arguments: Namespace) -> str:
    names = list(dict.fromkeys(name for name, _ in settings.model_keys()))
    provider = PROVIDERS.get((arguments.model_name or "").partition("/")[0])
    if not (names or arguments.api_key or arguments.base_url):
        if provider and not provider.needs_key:
            return "This provider needs none."
        raise InputError("None is set. Put ANTHROPIC_API_KEY, GEMINI_API_KEY or OPENAI_API_KEY in .env.")
    advice = "" if arguments.live else " `doctor --live` tries the model."
    return f"{', '.join(names) or 'Given by a setting'}.{advice}"


async def _model(arguments: Namespace) -> str:
    models = choose_models(arguments, lambda event: None)
    await models.check()
    known = prices.priced(models.actor.info, Usage()).cost is not None
    return models.actor.info.name + ("" if known else "; its price is unknown, and --price sets it.")


async def _docker(arguments: Namespace) -> str:
    try:
        engine, facts = await docker.connect()
    except docker.NoEngineError as error:
        raise SandboxError(f"Cannot use Docker: {error}. Install or start it, or set DOCKER_HOST.") from error
    await engine.close()
    return f"Version {facts.get('ServerVersion')}."


async def _image(arguments: Namespace) -> str:
    tag = arguments.ipybox_tag or DEFAULT_TAG
    try:
        engine, _ = await docker.connect()
    except docker.NoEngineError:
        raise SandboxError("It needs Docker.") from None
    async with engine:
        if tag == DEFAULT_TAG and not await image.find(engine, tag) and await image.find(engine, FIRST_TAG):
            tag = FIRST_TAG
        if not await image.find(engine, tag):
            raise SandboxError(f"There is no image {tag}. Run `freeact-reflexion image build`.")
    lacking = await _try_out("docker", tag)
    name = f" --ipybox-tag {tag}" if arguments.ipybox_tag else ""
    remedy = f" It lacks {lacking}; `freeact-reflexion image build --base {tag}{name}` adds them." if lacking else ""
    return f"{tag} runs code.{remedy}"


async def _native(arguments: Namespace) -> str:
    lacking = await _try_out("native", None)
    source = (
        "Install git, and the `data` extra for any others."
        if "git" in lacking.split(", ")
        else "Install the `data` extra."
    )
    remedy = f" It lacks {lacking}. {source}" if lacking else ""
    return f"It runs code, and keeps it from other files.{remedy}"


async def _try_out(kind: SandboxKind, tag: str | None) -> str:
    """Return the tools that the sandbox lacks."""
    with tempfile.TemporaryDirectory() as folder:
        outside = os.path.join(folder, "outside")
        with open(outside, "w"):
            pass
        async with execution_environment(tag, workspace_path=os.path.join(folder, "w"), sandbox=kind) as env:
            if (await env.executor.execute(f"open({outside!r})")).status == "ok":
                raise SandboxError("It does not confine code on this system. Use Docker.")
            return ", ".join(await missing_tools(env.executor))


async def _optional(arguments: Namespace) -> str:
    """The parts that no other check tries. An extra that was merely not asked for is no fault."""
    absent = {part: reason for part in (RECALL_BY_MEANING, RICH_OUTPUT) if (reason := part.why_absent())}
    if any(part.why_no_wheel() or not part.extra for part in absent):
        raise InputError(" ".join(absent.values()))
    return " ".join(absent.values()) or "Recall by meaning, and HTML and SVG in reports, are installed."


async def _workspace(arguments: Namespace) -> str:
    workspace = Workspace.at(arguments.workspace_path)
    nearest = next(path for path in (workspace.root, *workspace.root.parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"{nearest} cannot be written. Choose another place with --workspace-path.")
    library = library_of(arguments)
    lessons, skills = Memory(workspace.memory).lessons(), library.skills()
    return " ".join(
        [
            f"{workspace.root}: {counted(len(lessons), 'lesson')}, {counted(len(skills), 'skill')}.",
            *library.new_problems(),
        ]
    )
