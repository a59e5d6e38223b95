"""`execution_environment`: a workspace, a working folder, and a sandbox that can reach them."""

import asyncio
import contextlib
import importlib
import os
import re
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .common.blocking import either_way
from .common.masking import Masker
from .common.progress_lines import lines_on_stderr
from .errors import InputError
from .events import Emit, Notice
from .sandbox import exposure
from .sandbox.backends.choosing import SandboxKind, choose_backend
from .sandbox.host_tools import HostTool, distinct
from .sandbox.launches import Launch
from .sandbox.pool import SandboxPool
from .sandbox.private_paths import private_paths
from .sandbox.project_environment import ProjectEnvironment
from .sandbox.spec import Backend, Mount, SandboxLimits, SandboxSpec
from .skills.library import bundled_folder, skill_folders
from .storage import settings, trust
from .storage.workdir_lock import WorkdirLock
from .storage.workspace import StrPath, Workspace, new_id, several, working_folder
from .tools.mcp_config import read_servers

if TYPE_CHECKING:
    from .executor import Environment


@either_way
@contextlib.asynccontextmanager
async def execution_environment(
    ipybox_tag: str | None = None,
    *,
    workspace_path: StrPath | None = None,
    workdir: StrPath | None = None,
    sandbox: SandboxKind = "auto",
    network: bool = True,
    env: Mapping[str, str] | Iterable[str] = (),
    mounts: Iterable[StrPath] = (),
    tools: Iterable[Callable[..., Any]] = (),
    skills_dirs: Iterable[StrPath] = (),
    saved_skills: bool = True,
    mcp_config: StrPath | None = None,
    limits: SandboxLimits | None = None,
    expose_private: bool = False,
    on_event: Emit | None = None,
    python: StrPath | None = None,
    setup: str | None = None,
    user: str | None = None,
    pool: SandboxPool | None = None,
    wait_for_kernel: bool = True,
) -> AsyncIterator["Environment"]:
    """Start a sandbox, and end it on leaving. Use `async with`, or `with` in synchronous code.

    docs/python.md describes the arguments.
    """
    emit = on_event or lines_on_stderr()
    workspace = Workspace.at(workspace_path)
    if user is not None:
        workspace = workspace.of_user(user)
    mounted = tuple(Mount.parse(os.fspath(mount)) for mount in several(mounts))
    libraries = skill_folders(workspace, several(skills_dirs), saved_skills)
    variables = _variables(env, emit)
    own_tools = _host_tools(list(tools))
    mcp_files = [Path(mcp_config).expanduser().absolute()] if mcp_config else []
    servers = [server for path in mcp_files for server in read_servers(path)]
    if not isinstance(network, bool):
        raise InputError(f"network= takes True or False, not {network!r}.")
    if not isinstance(pool, SandboxPool | None):
        raise InputError(f"pool= takes what `sandbox_pool()` yields, not {pool!r}.")
    if sandbox == "none" and not network:
        raise InputError("Only a sandbox can switch the network off. Drop --sandbox none.")
    mask = Masker()
    for name, value in [*settings.model_keys(), *variables.items(), *(s for x in servers for s in x.secrets())]:
        mask.add(name, value)

    async with contextlib.AsyncExitStack() as exits:
        workdir_lock = exits.enter_context(contextlib.closing(_lock_workdir(workdir, workspace, emit)))
        for folder in (workdir_lock.folder, *(mount.path for mount in mounted), *libraries):
            workspace.require_apart(folder)
        hidden = exposure.host_settings(workspace, libraries, mcp_config)
        spec = SandboxSpec(
            workdir=workdir_lock.folder,
            packages=workspace.packages / workspace.key_of(workdir_lock.folder),
            shared_packages=workspace.packages,
            outputs=workspace.outputs / new_id(),
            skills=libraries,
            bundled_skills=bundled_folder(),
            mounts=mounted,
            private=await asyncio.to_thread(private_paths, [Mount(workdir_lock.folder), *mounted], workspace, hidden),
            network=network,
            env=variables,
            limits=limits or SandboxLimits(),
        )
        project = ProjectEnvironment(python, setup, emit)
        backend = await choose_backend(project.sandbox_for(sandbox), ipybox_tag, emit)
        exits.push_async_callback(backend.close)
        if backend.name == "native":
            _admit_exposure(spec, workspace, expose_private, emit)
        if backend.name != "docker" and spec.limits != SandboxLimits(memory=spec.limits.memory):
            emit(Notice("CPU and process limits need Docker, and are not in force."))
        workspace.create()
        workdir_lock.folder.mkdir(exist_ok=True)
        for grant in spec.grants:
            if not grant.read_only:
                trust.expose(grant.path, [*spec.private, settings.toml_path(), *mcp_files])
        spec = await project.prepare(backend, spec, mask)
        waits = bool(wait_for_kernel or pool or spec.python or spec.setup)
        spec, launched = _launch(backend, spec, pool, not waits, exits)
        if servers:
            mcp = await asyncio.to_thread(importlib.import_module, f"{__package__}.tools.mcp_servers")
            starting = mcp.started(servers, [tool.name for tool in own_tools], emit, mask)
            mcp_tools, failed = await exits.enter_async_context(starting)
            running = tuple(server.name for server in servers if server.name not in failed)
            own_tools, spec = [*own_tools, *mcp_tools], replace(spec, mcp_servers=running, failed_mcp_servers=failed)
        await asyncio.to_thread(importlib.import_module, f"{__package__}.executor")  # While the sandbox starts.
        from .executor import Environment, Executor

        executor = Executor(backend, spec, mask, workspace, workdir_lock, own_tools, emit)
        exits.push_async_callback(executor.close)
        exits.push_async_callback(executor.turn_lock.end)
        await executor.start(launched)
        if waits:
            with project.explaining_failure(spec):
                await executor.started()
        if pool:
            pool._add(backend, spec)
        yield Environment(executor, backend.name, workspace.root, workdir_lock.folder)


def _host_tools(functions: list[Callable[..., Any]]) -> list[HostTool]:
    if not functions:
        return []
    from .core.context import RunContext

    return list(distinct([HostTool(function, caller_type=RunContext) for function in functions]))


def _launch(
    backend: Backend,
    spec: SandboxSpec,
    pool: SandboxPool | None,
    describes_itself: bool,
    exits: contextlib.AsyncExitStack,
) -> tuple[SandboxSpec, Launch]:
    """A spare from the pool comes with its own folder for outputs."""
    if pool and (spare := pool._take(backend, spec)):
        exits.push_async_callback(spare.close)
        return spare.spec, spare.launch
    launched = Launch(backend, replace(spec, describes_itself=describes_itself))
    exits.push_async_callback(launched.close)
    return spec, launched


def _lock_workdir(workdir: StrPath | None, workspace: Workspace, emit: Emit) -> WorkdirLock:
    if workdir is None:
        workdir_lock = WorkdirLock(workspace.files.resolve(), or_another=True)
        if workdir_lock.folder != workspace.files.resolve():
            emit(Notice(f"Another session is using {workspace.files}, so this one works in {workdir_lock.folder}."))
        return workdir_lock
    return WorkdirLock(working_folder(workdir))


def _variables(env: Mapping[str, str] | Iterable[str], emit: Emit) -> dict[str, str]:
    """Read a mapping, or entries of the form NAME and NAME=VALUE."""
    entries = [f"{k}={v}" for k, v in env.items()] if isinstance(env, Mapping) else several(env)
    variables = {}
    for entry in entries:
        name, has_value, given = entry.partition("=")
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or "\0" in given:
            raise InputError("--env takes NAME or NAME=VALUE, where NAME is letters, digits and _.")
        value = given if has_value else settings.lookup(name)
        if value is None:
            raise InputError(f"{name} is not set here or in .env. Set it, or pass --env {name}=VALUE.")
        if name in settings.MODEL_KEYS:
            emit(Notice(f"The model key {name} enters the sandbox, where any code can read and use it."))
        variables[name] = value
    return variables


def _admit_exposure(spec: SandboxSpec, workspace: Workspace, consent: bool, emit: Emit) -> None:
    exposed = exposure.exposed_paths(spec.private, spec.grants, workspace)
    if not exposed:
        return
    names = ", ".join(map(str, exposed[:3])) + (" and more" if len(exposed) > 3 else "")
    if not (consent or all(map(exposure.is_accepted, exposed))):
        raise InputError(
            f"The native sandbox cannot hide {names} from the code that it runs. Keep that out of "
            "the working folder (see --workspace-path), use Docker, or accept it with --expose-private."
        )
    emit(Notice(f"Sandboxed code can reach {names}."))
