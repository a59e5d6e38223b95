"""A running sandbox as programs hold it: the `Executor` that they pass to an agent, and its `Environment`."""

import asyncio
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from .common.blocking import wait_on
from .common.masking import Masker
from .errors import InputError
from .events import Emit, ExecutionResult, Notice
from .memory_functions import MemoryFunctions
from .sandbox.host_tools import HostTool, distinct
from .sandbox.kernel_sandbox import KernelSandbox
from .sandbox.protocol import OnText
from .sandbox.spec import Backend, SandboxSpec
from .skills import freeact_search
from .skills.kernel_functions import library_tools
from .skills.library import Library
from .storage.workdir_lock import WorkdirLock
from .storage.workspace import Workspace
from .tools.model_functions import ModelFunctions
from .tools.web_search import web_search_tool
from .turn_lock import TurnLock

T = TypeVar("T")


class Executor(KernelSandbox):
    """A stateful kernel in a sandbox. Calls made at the same time run one after another.

    It adds to the sandbox what an agent needs to find: the workspace, the lock that agents share, and the kernel's
    functions for memory and for models.
    """

    def __init__(
        self,
        backend: Backend,
        spec: SandboxSpec,
        mask: Masker,
        workspace: Workspace,
        workdir_lock: WorkdirLock,
        own_tools: Sequence[HostTool],
        emit: Emit,
    ) -> None:
        taken = [tool.name for tool in own_tools]
        self.memory_functions = MemoryFunctions(workspace, taken)
        self.model_functions = ModelFunctions(workspace, taken)
        tools = [
            *own_tools,
            *library_tools(Library(workspace, spec.skills, own_tools), backend.skills_path),
            *self.memory_functions.tools.values(),
            *self.model_functions.tools.values(),
            *([web_search_tool()] if spec.network else []),
        ]
        super().__init__(backend, replace(spec, tools=distinct(tools)), mask)
        self.workspace = workspace
        self.turn_lock = TurnLock(workdir_lock)
        self.loop = asyncio.get_running_loop()
        self._emit = emit

    def require_own_loop(self) -> None:
        """On any other, a call would wait for ever."""
        if asyncio.get_running_loop() is not self.loop:
            raise InputError(
                "This environment was opened on another event loop, or by a plain `with`. "
                "Use agent.run_sync(task), and env.wait(...) in place of `await`."
            )

    async def execute(
        self, code: str, timeout: float | None = 120, *, on_output: OnText = None, on_remarks: OnText = None
    ) -> ExecutionResult:
        self.require_own_loop()
        return await super().execute(code, timeout, on_output=on_output, on_remarks=on_remarks)

    async def reset(self) -> None:
        self.require_own_loop()
        await super().reset()

    async def get(self, name: str) -> Any:
        """A copy of a variable's value: a JSON value, bytes, a NumPy array or a pandas object. No pickle is loaded."""
        from .sandbox import value_jobs

        self.require_own_loop()
        value, was_masked = await value_jobs.get(self, name)
        if was_masked:
            self._emit(Notice(f"The variable {name} holds a secret. In your copy, its name stands in its place."))
        return value

    async def get_module_sources(self, module_names: Sequence[str]) -> str:
        """The source of modules that the sandbox can import, ready to be shown to a model."""
        self.require_own_loop()
        parts = []
        for name in [module_names] if isinstance(module_names, str) else module_names:
            if not (absent := await freeact_search.is_absent(self, name)):
                parts.append(await super().get_module_sources([name]))
            if explanations := freeact_search.explanations(name, absent, self.spec):
                for_user, for_model = explanations
                self._emit(Notice(for_user))
                parts.append(for_model)
        return "\n\n".join(parts)


@dataclass(frozen=True)
class Environment:
    """A running sandbox with its folders, as `execution_environment` yields it.

    `sandbox` is the backend in use: "docker", "native" or "none".
    """

    executor: Executor
    sandbox: str
    workspace_path: Path
    workdir: Path

    def wait(self, work: Awaitable[T]) -> T:
        """What `await work` would give, for synchronous code, as in `env.wait(env.executor.get("total"))`."""
        return wait_on(self.executor.loop, work)
