"""`Executor`: an environment's sandbox, as programs hold it and pass it to an agent."""

from .common.masking import Masker
from .memory_functions import MemoryFunctions
from .sandbox.kernel_sandbox import KernelSandbox
from .sandbox.spec import Backend, SandboxSpec
from .storage.workspace import Workspace
from .turn_lock import TurnLock


class Executor(KernelSandbox):
    """A stateful kernel in a sandbox. Calls made at the same time run one after another.

    It adds to the sandbox what an agent needs to find: the workspace, the lock that agents share, and the kernel's
    functions for memory.
    """

    def __init__(
        self,
        backend: Backend,
        spec: SandboxSpec,
        mask: Masker,
        workspace: Workspace,
        turn_lock: TurnLock,
        memory_functions: MemoryFunctions,
    ) -> None:
        super().__init__(backend, spec, mask)
        self.workspace = workspace
        self.turn_lock = turn_lock
        self.memory_functions = memory_functions
