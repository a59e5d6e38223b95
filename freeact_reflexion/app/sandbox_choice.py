"""Turns the settings into an environment. It imports nothing of the agent, so that the sandbox can start first."""

from argparse import Namespace
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING

from ..environment import execution_environment
from ..events import Emit
from ..sandbox.spec import SandboxLimits

if TYPE_CHECKING:
    from ..executor import Environment


def environment(a: Namespace, emit: Emit, wait_for_kernel: bool = True) -> AbstractAsyncContextManager["Environment"]:
    return execution_environment(
        a.ipybox_tag,
        workspace_path=a.workspace_path,
        workdir=a.workdir,
        sandbox=a.sandbox,
        network=a.network,
        env=a.env,
        mounts=a.mount,
        skills_dirs=a.skills_dir,
        saved_skills=not a.no_skills,
        mcp_config=a.mcp_config,
        limits=SandboxLimits(a.memory_limit, a.cpus, a.max_processes),
        expose_private=bool(a.expose_private),
        on_event=emit,
        python=a.python,
        setup=a.setup,
        wait_for_kernel=wait_for_kernel,
    )
