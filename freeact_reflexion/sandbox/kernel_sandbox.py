"""The `Sandbox` that runs an IPython kernel on a backend. It recovers from whatever an action does to that kernel."""

import asyncio
import contextlib
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..common.cancelling import uninterrupted
from ..common.masking import Masker, without_surrogates
from ..common.text import fenced, some_of
from ..errors import InputError, SandboxError
from ..events import ExecutionResult, Remark
from ..storage.workspace import new_id
from . import jobs
from .capture import Capture
from .description import folder_state
from .kernel_client import SandboxClient, job_code
from .kernels import Kernels
from .launches import Launch
from .protocol import (
    AroundToolCall,
    CheckPreparation,
    DecideToolCall,
    KernelCheckpoint,
    KernelRestore,
    OnInterrupt,
    OnText,
    OnTimeout,
    ReportToolCall,
    Sandbox,
)
from .replies import output_remarks, read_ending
from .spec import Backend, Mount, SandboxSpec
from .stopping import within_timeout
from .tool_gate import Screening, ToolGate
from .transport import Json
from .variables import Dump, Loaded, Pickles, describe_lost

FORK_SECONDS = 30
HOUSEKEEPING_SECONDS = 120

_REMAINS = {
    "packages": "These packages stay installed: {}.",
    "lost": "These temporary files had been changed, and were too large to bring back: {}.",
    "left": "These temporary files could not be removed: {}.",
    "shared": "These files stay, since other programs use that folder too: {}.",
}


class KernelSandbox(Sandbox):
    """`Sandbox` documents the methods. Calls made at the same time run one after another."""

    def __init__(self, backend: Backend, spec: SandboxSpec, mask: Masker, parent_gate: ToolGate | None = None) -> None:
        self.backend = backend
        self.backend_name = backend.name
        self.spec = spec
        self.mask = mask
        self._gate = ToolGate(mask, parent_gate)
        self._kernels = Kernels(backend, spec, mask, self._gate)
        self._lock = asyncio.Lock()
        self._unreported_loss = ""  # What became of the variables, if the kernel died between actions.
        self._hold: Json | None = None  # Inside `paused_between_actions`, it tells the supervisor what to pause.
        self._starting: asyncio.Task[None] | None = None
        self._folder_at_start: object = None

    async def start(self, launched: Launch) -> None:
        """Begin to start the first kernel. Calls that need it wait for it and, if it has failed, try once more."""
        self._kernels.launched = launched
        if launched.spec.describes_itself:
            self._folder_at_start = await asyncio.to_thread(folder_state, self.spec.workdir)
        self._starting = asyncio.create_task(self.reset())
        await asyncio.sleep(0)  # It takes the lock.

    async def started(self) -> None:
        if self._starting:
            await asyncio.shield(self._starting)

    async def early_description(self) -> Json | None:
        if self._starting is None or self._starting.done():
            return None
        either: list[asyncio.Future[Any]] = [self._starting, self._kernels.description]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if self._starting.done():
            return None
        has_changed = await asyncio.to_thread(folder_state, self.spec.workdir) != self._folder_at_start
        return None if has_changed or self._starting.done() else self._kernels.description.result()

    async def execute(
        self, code: str, timeout: float | None = 120, *, on_output: OnText = None, on_remarks: OnText = None
    ) -> ExecutionResult:
        return await self.run_action(code, timeout, on_output, on_remarks)

    async def run_action(
        self,
        code: str,
        timeout: float | None,
        on_output: OnText,
        on_remarks: OnText,
        on_timeout: OnTimeout = None,
        on_interrupt: OnInterrupt = None,
    ) -> ExecutionResult:
        capture = Capture(self.mask, on_output, on_remarks)
        return (await self._run(code, {"action": True}, timeout, capture, on_timeout, on_interrupt))[0]

    async def _run(
        self,
        code: str,
        metadata: Json,
        timeout: float | None,
        capture: Capture,
        on_timeout: OnTimeout = None,
        on_interrupt: OnInterrupt = None,
    ) -> tuple[ExecutionResult, Json]:
        """Send code to the kernel, or a command to the supervisor. Return the result, and the guest's own reply.

        `metadata` says what the code is. It has "action" for the model's code, and "stdin" for a shell command.
        """
        if timeout is not None and not timeout > 0:
            raise InputError(f"The timeout must be a positive number of seconds, not {timeout}.")
        async with self._lock:
            client = await self._client()
            is_action = "action" in metadata
            if is_action:
                self._kernels.empty = False
            metadata = {**metadata, "hold": self._hold}
            running = asyncio.create_task(client.run(without_surrogates(code), metadata, capture.write))
            try:
                async with contextlib.nullcontext() if "stdin" in metadata else self._gate.running_code():
                    reply, exceeded = await within_timeout(client, running, timeout, on_timeout)
            except asyncio.CancelledError:
                if on_interrupt and not (self._kernels.closed or running.cancelled()):
                    on_interrupt(await self._result({**running.result(), "interrupted": True}, None, capture, True))
                raise
            if self._kernels.closed:
                raise SandboxError("The execution environment was closed while code was running.")
            return await self._result(reply, exceeded, capture, is_action), reply

    async def _result(self, reply: Json, exceeded: float | None, capture: Capture, is_action: bool) -> ExecutionResult:
        """Read a reply. If the kernel has died, it is replaced first, so that the result can say what is lost."""
        remarks, earlier_loss = output_remarks(reply, self.guest_path), self._unreported_loss if is_action else ""
        if earlier_loss:
            self._unreported_loss = ""
            remarks.insert(0, Remark("restart", f"[The kernel was restarted before this action. {earlier_loss}]"))
        new_loss = await self._revive() if reply["status"] == "died" else ""
        status, failure, ending = read_ending(reply, exceeded, new_loss, self.spec.limits.memory, self.mask)
        text, all_remarks, log = await capture.finish(reply, remarks + ending, self.spec.outputs, self.guest_path)
        return ExecutionResult(
            text,
            status,
            images=tuple(reply["images"]),
            files=tuple(reply["files"]),
            variables_kept=not (new_loss or earlier_loss),
            failure=failure,
            log=log,
            remarks=all_remarks,
            failed_commands=int(reply.get("failed_commands", 0)),
        )

    async def shell(self, command: str, stdin: str, timeout: float) -> tuple[ExecutionResult, int | None]:
        result, reply = await self._run(command, {"stdin": without_surrogates(stdin)}, timeout, Capture(self.mask))
        return result, reply.get("exit_code")

    async def run_job(self, job: str, arguments: dict[str, Any], timeout: float) -> tuple[ExecutionResult, Any]:
        result, reply = await self._run(job_code(job, arguments), {}, timeout, Capture(self.mask))
        return result, reply.get("value")

    async def get_module_sources(self, module_names: Sequence[str]) -> str:
        blocks = []
        for name in [module_names] if isinstance(module_names, str) else module_names:
            try:
                blocks.append(fenced(f"# Module: {name}\n\n{await jobs.module_source(self, name)}"))
            except jobs.JobError as error:
                raise InputError(f"Cannot read the module {name} in the sandbox: {error}") from None
        return self.mask("\n\n".join(blocks))

    async def reset(self) -> None:
        async with self._lock:
            self._unreported_loss = ""
            await self._kernels.replace(None)

    async def checkpoint(self, label: str, spare: KernelCheckpoint | None = None) -> KernelCheckpoint:
        async with self._lock:
            client = await self._client()
            checkpoint = KernelCheckpoint(label, empty=self._kernels.empty)
            await self._keep_house(client, "save", name=checkpoint.name)
            if checkpoint.empty:
                self._kernels.latest = checkpoint
                return checkpoint
            return await self._kernels.keep(checkpoint, await self._freeze(client, checkpoint.name), spare)

    async def restore(
        self, checkpoint: KernelCheckpoint | None, restore_files: Callable[[], Awaitable[None]] | None = None
    ) -> KernelRestore:
        async with self._lock:
            self._unreported_loss = ""
            loaded = await self._kernels.replace(checkpoint, clear_up=True, before_loading=restore_files)
            found = self._kernels.client.remains if self._kernels.client else {}
        problems = [describe_lost(loaded.lost)] if loaded and loaded.lost else []
        problems += [text.format(some_of(found[kind])) for kind, text in _REMAINS.items() if found.get(kind)]
        return KernelRestore(bool(loaded), tuple(map(self.mask, problems)))

    @contextlib.asynccontextmanager
    async def dump_variables(self, max_bytes: int) -> AsyncIterator[Dump | None]:
        copy, client, frozen = new_id(), None, None
        try:
            async with self._lock:
                if not self._kernels.empty:
                    if (client := self._kernels.client) is None:
                        raise SandboxError("the kernel has died")
                    # Stopping it would send an interrupt to whatever actions have left running.
                    frozen = await uninterrupted(self._freeze(client, copy))
            if frozen is None or client is None:
                yield None
            elif "problem" in frozen:
                raise SandboxError(frozen["problem"])
            else:
                async with self._kernels.dumped(copy, max_bytes) as dump:
                    await client.release(copy)  # Its memory is not needed while the file is read.
                    yield dump
        finally:
            if client:
                await client.release(copy)

    async def load_variables(self, file: Path, pickles: Pickles) -> Loaded:
        async with self._lock:
            await self._client()
            return await self._kernels.load(self.guest_path(file), pickles)

    async def release(self, checkpoint: KernelCheckpoint) -> None:
        await self._kernels.release(checkpoint.name)

    @contextlib.asynccontextmanager
    async def trial(self) -> AsyncIterator[Sandbox]:
        mounts = tuple(Mount(grant.path, read_only=True) for grant in self.spec.grants)
        outputs = self.spec.outputs / f"trial-{new_id()}"
        tools = tuple(tool for tool in self.spec.tools if tool.wrapped)  # They reach no model unless given a caller.
        spec = replace(self.spec, workdir=None, outputs=outputs, mounts=mounts, network=False, env={}, tools=tools)
        trial = KernelSandbox(self.backend.confined(), spec, self.mask)
        try:
            yield trial
        finally:
            await trial.close()
            shutil.rmtree(outputs, ignore_errors=True)

    @contextlib.asynccontextmanager
    async def branch(self, copy: str) -> AsyncIterator[tuple[Sandbox, Loaded]]:
        spec = replace(self.spec, outputs=self.spec.outputs / f"branch-{new_id()}")
        branch, file = KernelSandbox(self.backend, spec, self.mask, self._gate), spec.outputs / ".variables"
        try:
            await branch.reset()
            try:
                pickles = await self._kernels.export(copy, file)
                loaded = await branch.load_variables(file, pickles)
            finally:
                file.unlink(missing_ok=True)
            yield branch, loaded
        finally:
            await uninterrupted(branch.close())

    def screening_tool_calls(
        self,
        decide: DecideToolCall | None,
        report: ReportToolCall | None,
        around: AroundToolCall | None = None,
        caller: object = None,
    ) -> contextlib.AbstractAsyncContextManager[None]:
        return self._gate.screening(Screening(decide, report, around, caller))

    def waiting_for_user(self) -> contextlib.AbstractAsyncContextManager[None]:
        return self._gate.waiting_for_user()

    @contextlib.asynccontextmanager
    async def paused_between_actions(self, new_servers: bool) -> AsyncIterator[None]:
        self._hold = {"id": new_id(), "new_servers": new_servers}
        try:
            yield
        finally:
            self._hold = None
            await uninterrupted(self._resume())

    async def prepare_check(self, modules: Sequence[str], runners: Sequence[str]) -> CheckPreparation:
        async with self._lock:
            reply = await self._keep_house(await self._client(), "prepare_check", modules=modules, runner_names=runners)
        if reply["status"] != "ok":
            raise SandboxError(f"The sandbox could not prepare the check: {reply.get('problem', 'it stopped')}.")
        return CheckPreparation(**reply["value"])

    def guest_path(self, path: Path) -> str:
        return self.backend.guest_path(path)

    async def pid(self) -> int | None:
        return await self._kernels.pid()

    async def close(self) -> None:
        if self._starting:
            self._starting.cancel()
        await self._kernels.close()
        if self._starting:
            await asyncio.gather(self._starting, return_exceptions=True)
        with contextlib.suppress(OSError):
            self.spec.outputs.rmdir()

    async def _client(self) -> SandboxClient:
        """The client of a live kernel. If the last one died between actions, the next action reports that."""
        if self._kernels.client is None:
            had_variables = not self._kernels.empty
            loss = await self._revive()
            if had_variables:
                self._unreported_loss = loss
        if (client := self._kernels.client) is None:
            raise SandboxError("The kernel died as soon as it had started.")
        return client

    async def _revive(self) -> str:
        """Replace a dead kernel, and say what became of its variables."""
        latest = self._kernels.latest
        if (loaded := await self._kernels.replace(latest)) and latest and not latest.empty:
            back = f"Variables are back as they were at {latest.label}; later ones are gone."
            return " ".join(filter(None, [back, describe_lost(loaded.lost), "Files were not rewound."]))
        return "All variables and imports are gone. Files were not rewound."

    async def _freeze(self, client: SandboxClient, name: str) -> Json:
        freezing = client.run("", {"freeze": name, "hold": self._hold}, lambda text: None)
        return (await within_timeout(client, freezing, FORK_SECONDS))[0]

    async def _resume(self) -> None:
        async with self._lock:
            if client := self._kernels.client:
                await self._keep_house(client, "nothing")  # Any request without the hold ends it.

    async def _keep_house(self, client: SandboxClient, job: str, **arguments: Any) -> Json:
        """Have the supervisor itself do something, with no part for the kernel."""
        running = client.run("", {"housekeeping": [job, arguments], "hold": self._hold}, lambda text: None)
        return (await within_timeout(client, running, HOUSEKEEPING_SECONDS))[0]
