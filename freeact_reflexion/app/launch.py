"""Turns the settings into an agent in its environment, and the options of its turns."""

import asyncio
import contextlib
import importlib.machinery
import sys
from argparse import Namespace
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from ..common import lazy_sdks
from ..common.decisions import Approver
from ..core.hooks import Hooks
from ..errors import InputError, SandboxError
from ..events import Emit, Notice
from ..models.model_client import require_price
from ..run_options import Options, RunOptions
from ..storage import trust
from ..storage.rows import read_text
from ..verification.judge import Judge
from ..verification.strategies import ResetStrategy, TestGate, load_strategy
from .model_choice import Models
from .resuming import KeepFlags
from .sandbox_choice import environment

if TYPE_CHECKING:
    from ..agent import CodeActAgent
    from ..rules.keeping import RuleConfirmer

MAX_EXTENSION_BYTES = 2**20


def turn_options(a: Namespace, models: Models) -> RunOptions:
    options: RunOptions = {
        "check": [*a.check, *([Judge()] if a.judge else [])],
        "protect": a.protect,
        "attempts": a.attempts,
        "strategy": _strategy(a, models),
        "max_steps": a.max_steps,
        "step_timeout": a.step_timeout,
        "max_cost": a.max_cost,
        "max_total_tokens": a.max_total_tokens,
    }
    Options.of(options)
    if a.max_cost:
        for model in models.all:
            require_price(model)
    return options


def system_extension(a: Namespace) -> str | None:
    return read_text(Path(a.system_extension), MAX_EXTENSION_BYTES) if a.system_extension else None


@contextlib.asynccontextmanager
async def started(
    a: Namespace,
    models: Models,
    emit: Emit,
    approve: Approver | None = None,
    remember: "bool | RuleConfirmer" = True,
    wait_for_kernel: bool = True,
) -> AsyncIterator[tuple["CodeActAgent", RunOptions]]:
    """An agent in its sandbox, and the options that had to wait for that sandbox."""
    extension = system_extension(a)
    if models.actor.info.name.startswith("local/"):  # A mistyped one should not wait for a sandbox.
        await models.prepare()
    async with _tracing(a, emit) as trace_hooks, environment(a, emit, wait_for_kernel=False) as env:
        # Imports take turns, so the sandbox's go first, and these overlap with its start.
        await models.prepare()
        await asyncio.to_thread(importlib.import_module, "..agent", __package__)
        from ..agent import CodeActAgent

        if wait_for_kernel or not await env.executor.early_description():
            await env.executor.started()
        modules = [name for given in a.skill_modules for name in given.replace(",", " ").split()]
        kept_flags = [] if getattr(a, "batch", None) else [KeepFlags(a, models.actor.info.name)]
        agent = CodeActAgent(
            models.actor,
            env.executor,
            reflect=not a.no_reflect,
            reflector_model=models.reflector,
            memory=not a.no_memory,
            skills=not a.no_skills,
            system_extension=extension,
            approve=approve,
            session=a.session,
            hooks=[*trace_hooks(), *kept_flags],
            user_rules=True,
            remember=remember,
            sub_model=models.sub,
        )
        yield agent, {"skill_sources": await env.executor.get_module_sources(modules)}
        try:
            await env.executor.started()
        except SandboxError as error:  # No action has needed it.
            emit(Notice(f"The sandbox did not start. {error}"))


def _tracing(a: Namespace, emit: Emit) -> AbstractAsyncContextManager[Callable[[], list[Hooks]]]:
    if not a.otel_endpoint:
        return contextlib.nullcontext(list)
    from .tracing import tracing

    return tracing(a.otel_endpoint, emit)


def _strategy(a: Namespace, models: Models) -> ResetStrategy:
    if a.strategy == "tests":
        if not (a.check or a.lint):
            raise InputError("The tests strategy needs a command to gate on. Give --check or --lint.")
        return TestGate(a.lint, models.rotation)
    if a.lint or a.rotate_model:
        raise InputError("--lint and --rotate-model belong to --strategy tests.")
    import_from_here(a.strategy, a)
    return load_strategy(a.strategy)


def import_from_here(name: str, arguments: Namespace) -> None:
    """A `module:name` in the current folder runs on the host, so sandboxed code must not have written it."""
    module = name.partition(":")[0]
    top, here = module.partition(".")[0], Path.cwd()
    if ":" not in name or not importlib.machinery.PathFinder.find_spec(top, [str(here)]):
        return
    for path in filter(Path.is_file, [here / f"{top}.py", *(here / top).rglob("*.py")]):
        if trust.read_settings(path) is None and not arguments.trust_settings:
            raise trust.needs_consent(path)
        trust.approve(path)
    lazy_sdks.uninstall()
    sys.path.append(str(here))
    try:
        with contextlib.suppress(Exception):  # Loading it again reports the error.
            importlib.import_module(module)
    finally:
        sys.path.pop()
