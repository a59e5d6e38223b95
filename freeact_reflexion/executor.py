"""`Executor`: an environment's sandbox, as programs hold it and pass it to an agent."""

from collections.abc import Sequence

from .common.masking import Masker
from .events import Emit, Notice
from .memory_functions import MemoryFunctions
from .sandbox.kernel_sandbox import KernelSandbox
from .sandbox.spec import Backend, SandboxSpec
from .skills import freeact_search
from .storage.workspace import Workspace
from .tools.model_functions import ModelFunctions
from .turn_lock import TurnLock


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
        turn_lock: TurnLock,
        memory_functions: MemoryFunctions,
        model_functions: ModelFunctions,
        emit: Emit,
    ) -> None:
        super().__init__(backend, spec, mask)
        self.workspace = workspace
        self.turn_lock = turn_lock
        self.memory_functions = memory_functions
        self.model_functions = model_functions
        self._emit = emit

    async def get_module_sources(self, module_names: Sequence[str]) -> str:
        """The source of modules that the sandbox can import, ready to be shown to a model."""
        parts = []
        for name in [module_names] if isinstance(module_names, str) else module_names:
            if not (absent := await freeact_search.is_absent(self, name)):
                parts.append(await super().get_module_sources([name]))
            if explanations := freeact_search.explanations(name, absent, self.spec):
                for_user, for_model = explanations
                self._emit(Notice(for_user))
                parts.append(for_model)
        return "\n\n".join(parts)
