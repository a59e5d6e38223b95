"""`Sandbox`: all that the rest of the package knows of the place where code runs.

tests/sandbox/test_conformance.py is the test of any implementation.
"""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from secrets import token_hex
from typing import Any, Protocol

from ..common.decisions import Decision
from ..common.masking import Masker
from ..events import ExecutionResult, ToolCalled
from .spec import SandboxSpec
from .variables import Dump, Loaded, Pickles

OnText = Callable[[str], None] | None
OnTimeout = Callable[[float], Awaitable[bool]] | None
OnInterrupt = Callable[[ExecutionResult], None] | None
DecideToolCall = Callable[[str], Awaitable[Decision]]
ReportToolCall = Callable[[ToolCalled], Awaitable[None]]
# Gets the tool's name, and the call written out.
AroundToolCall = Callable[[str, str], AbstractAsyncContextManager[object]]


@dataclass(frozen=True)
class KernelCheckpoint:
    """`label` says when it was taken. It is `empty` if no action had run, and has a `problem` if it holds no copy."""

    label: str
    empty: bool = False
    problem: str = ""
    name: str = field(default_factory=lambda: token_hex(6))


@dataclass(frozen=True)
class KernelRestore:
    """Whether the `variables` came back. `problems` names any that did not, and what else is not as it was."""

    variables: bool
    problems: tuple[str, ...] = ()


@dataclass(frozen=True)
class CheckPreparation:
    """What the sandbox did and found before a check.

    `ended` names processes. `in_image` lists the given modules that it has itself, `tampered` the runners'
    installed files that are not genuine, and `files_above` what actions left above the working folder.
    """

    ended: list[str]
    in_image: list[str]
    tampered: list[str]
    files_above: list[str]


class Sandbox(Protocol):
    """A stateful Python kernel that can reach what `spec` grants. All text that leaves it has been through `mask`."""

    spec: SandboxSpec
    mask: Masker
    backend_name: str

    async def execute(
        self, code: str, timeout: float | None = 120, *, on_output: OnText = None, on_remarks: OnText = None
    ) -> ExecutionResult:
        """Run Python or IPython code. Failing code is a result, not an exception.

        `on_output` gets the text as it comes. The closing remarks, such as a traceback, go to `on_remarks` if given.
        """

    async def run_action(
        self,
        code: str,
        timeout: float | None,
        on_output: OnText,
        on_remarks: OnText,
        on_timeout: OnTimeout = None,
        on_interrupt: OnInterrupt = None,
    ) -> ExecutionResult:
        """`execute`, as a turn needs it.

        `on_timeout` is asked, while the code runs on, whether to lift the timeout. If the call is cancelled, the code
        is stopped, and `on_interrupt` gets its result so far.
        """

    async def shell(self, command: str, stdin: str, timeout: float) -> tuple[ExecutionResult, int | None]:
        """Run a command in a fresh process that no action has influenced. Also return its exit status."""

    async def run_job(self, job: str, arguments: dict[str, Any], timeout: float) -> tuple[ExecutionResult, Any]:
        """Call one of the guest's own functions. Use it through `jobs.py`, which has one typed function for each."""

    async def early_description(self) -> dict[str, Any] | None:
        """While the first kernel starts, what the job `surroundings.describe` would say, if that is known."""

    async def get_module_sources(self, module_names: Sequence[str]) -> str:
        """The source of modules that the sandbox can import, ready to be shown to a model."""

    async def reset(self) -> None:
        """Replace the kernel with a fresh one. Files and installed packages stay."""

    async def checkpoint(self, label: str, spare: KernelCheckpoint | None = None) -> KernelCheckpoint:
        """Keep the variables and the scratch space. Older checkpoints may be dropped for it, but not `spare`."""

    async def restore(
        self, checkpoint: KernelCheckpoint | None, restore_files: Callable[[], Awaitable[None]] | None = None
    ) -> KernelRestore:
        """Go back to a checkpoint, or else to a fresh kernel. Processes that have started since are ended.

        `restore_files` is called once they have, and before any module is imported again.
        """

    def dump_variables(self, max_bytes: int) -> AbstractAsyncContextManager[Dump | None]:
        """The variables as they are now, as pickles. Code can run meanwhile. None if no action has run."""

    async def load_variables(self, file: Path, pickles: Pickles) -> Loaded:
        """Add the variables in a file, which is in `spec.outputs`, to those of the kernel."""

    async def release(self, checkpoint: KernelCheckpoint) -> None:
        """Free a checkpoint's memory."""

    def trial(self) -> AbstractAsyncContextManager["Sandbox"]:
        """A second sandbox that cannot have an effect: no network, variables, tools or writes."""

    def screening_tool_calls(
        self,
        decide: DecideToolCall | None,
        report: ReportToolCall | None,
        around: AroundToolCall | None = None,
        caller: object = None,
    ) -> AbstractAsyncContextManager[None]:
        """Inside this block, each call of a host tool is put to `decide` first, and to `report` afterwards.

        It runs inside `around`, and gets the `caller` if it has a parameter for that.
        """

    def branch(self, copy: str) -> AbstractAsyncContextManager[tuple["Sandbox", Loaded]]:
        """A second sandbox with the same files and tools, and the variables of a `copy` that an action has made."""

    def waiting_for_user(self) -> AbstractAsyncContextManager[None]:
        """For a host tool that asks a question. Questions come one at a time, and stop the action's clock."""

    def paused_between_actions(self, new_servers: bool) -> AbstractAsyncContextManager[None]:
        """Inside this block, threads and processes run only while an action does.

        Servers that already listen are exempt, and with `new_servers` so are later ones.
        """

    async def prepare_check(self, modules: Sequence[str], runners: Sequence[str]) -> CheckPreparation:
        """End the processes that have started inside `paused_between_actions`, and look into `runners`."""

    def guest_path(self, path: Path) -> str:
        """Where a granted path of the host appears inside the sandbox."""

    async def pid(self) -> int | None:
        """The host's id for the process that all of the sandbox's descend from."""

    async def close(self) -> None:
        """End the sandbox and all that runs in it."""
