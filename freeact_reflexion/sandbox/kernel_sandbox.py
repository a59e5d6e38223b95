"""The `Sandbox` that runs an IPython kernel on a backend. It recovers from whatever an action does to that kernel."""

import asyncio
import contextlib
import json
import shutil
from collections.abc import AsyncIterator, Sequence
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
from .host_tools import ToolGate
from .kernel_client import SandboxClient
from .kernels import Kernels
from .protocol import CheckPreparation, DecideToolCall, KernelCheckpoint, KernelRestore, OnText, ReportToolCall, Sandbox
from .replies import image_remarks, read_ending
from .spec import Backend, Mount, SandboxSpec
from .stopping import within_timeout
from .transport import Json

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

    def __init__(self, backend: Backend, spec: SandboxSpec, mask: Masker) -> None:
        self.backend = backend
        self.spec = spec
        self.mask = mask
        self._gate = ToolGate(mask)
        self._kernels = Kernels(backend, spec, mask, self._gate)
        self._lock = asyncio.Lock()
        self._unreported_loss = ""  # What became of the variables, if the kernel died between actions.
        self._hold: Json | None = None  # Inside `paused_between_actions`, it tells the supervisor what to pause.

    async def execute(
        self, code: str, timeout: float | None = 120, *, on_output: OnText = None, on_remarks: OnText = None
    ) -> ExecutionResult:
        return (await self._run(code, {"action": True}, timeout, Capture(self.mask, on_output, on_remarks)))[0]

    async def _run(
        self, code: str, metadata: Json, timeout: float | None, capture: Capture
    ) -> tuple[ExecutionResult, Json]:
        """Send code to the kernel, or a command to the supervisor. Return the result, and the guest's own reply.

        `metadata` says what the code is. It has "action" for the model's code, and "stdin" for a shell command.
        """
        if timeout is not None and not timeout > 0:
            raise InputError(f"The timeout must be a positive number of seconds, not {timeout}.")
        async with self._lock:
            client = await self._client()
            earlier_loss = ""
            if "action" in metadata:
                self._kernels.empty = False
                earlier_loss = self._unreported_loss
            pending = client.run(without_surrogates(code), {**metadata, "hold": self._hold}, capture.write)
            reply, in_time = await within_timeout(client, pending, timeout)  # This sends it, and awaits the reply.
            if self._kernels.closed:
                raise SandboxError("The execution environment was closed while code was running.")

            remarks = image_remarks(reply, self.guest_path)
            if earlier_loss:
                self._unreported_loss = ""
                remarks.insert(0, Remark("restart", f"[The kernel was restarted before this action. {earlier_loss}]"))
            new_loss = await self._revive() if reply["status"] == "died" else ""
            exceeded = None if in_time else timeout
            status, failure, ending = read_ending(reply, exceeded, new_loss, self.spec.limits.memory, self.mask)
            text, all_remarks, log = await capture.finish(reply, remarks + ending, self.spec.outputs, self.guest_path)
            result = ExecutionResult(
                text,
                status,
                images=tuple(reply["images"]),
                variables_kept=not (new_loss or earlier_loss),
                failure=failure,
                log=log,
                remarks=all_remarks,
                failed_commands=int(reply.get("failed_commands", 0)),
            )
            return result, reply

    async def shell(self, command: str, stdin: str, timeout: float) -> tuple[ExecutionResult, int | None]:
        result, reply = await self._run(command, {"stdin": without_surrogates(stdin)}, timeout, Capture(self.mask))
        return result, reply.get("exit_code")

    async def run_job(self, job: str, arguments: dict[str, Any], timeout: float) -> tuple[ExecutionResult, Any]:
        request = json.dumps([job, arguments])
        code = f"__import__('freeact_guest.services.dispatch').services.dispatch.serve({request!r})"
        result, reply = await self._run(code, {}, timeout, Capture(self.mask))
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
            freezing = client.run("", {"freeze": checkpoint.name, "hold": self._hold}, lambda text: None)
            reply, _ = await within_timeout(client, freezing, FORK_SECONDS)
            return await self._kernels.keep(checkpoint, reply, spare)

    async def restore(self, checkpoint: KernelCheckpoint | None) -> KernelRestore:
        async with self._lock:
            self._unreported_loss = ""
            variables = await self._kernels.replace(checkpoint, clear_up=True)
            found = self._kernels.client.remains if self._kernels.client else {}
        problems = (text.format(some_of(found[kind])) for kind, text in _REMAINS.items() if found.get(kind))
        return KernelRestore(variables, tuple(map(self.mask, problems)))

    async def release(self, checkpoint: KernelCheckpoint) -> None:
        await self._kernels.release(checkpoint.name)

    @contextlib.asynccontextmanager
    async def trial(self) -> AsyncIterator[Sandbox]:
        mounts = tuple(Mount(grant.path, read_only=True) for grant in self.spec.grants)
        outputs = self.spec.outputs / f"trial-{new_id()}"
        spec = replace(self.spec, workdir=None, outputs=outputs, mounts=mounts, network=False, env={}, tools=())
        trial = KernelSandbox(self.backend.confined(), spec, self.mask)
        try:
            yield trial
        finally:
            await trial.close()
            shutil.rmtree(outputs, ignore_errors=True)

    def screening_tool_calls(
        self, decide: DecideToolCall | None, report: ReportToolCall
    ) -> contextlib.AbstractContextManager[None]:
        return self._gate.screening(decide, report)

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
        return await self._kernels.client.transport.pid() if self._kernels.client else None

    async def close(self) -> None:
        await self._kernels.close()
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
        if await self._kernels.replace(latest) and latest and not latest.empty:
            return f"Variables are back as they were at {latest.label}; later ones are gone. Files were not rewound."
        return "All variables and imports are gone. Files were not rewound."

    async def _resume(self) -> None:
        async with self._lock:
            if client := self._kernels.client:
                await self._keep_house(client, "nothing")  # Any request without the hold ends it.

    async def _keep_house(self, client: SandboxClient, job: str, **arguments: Any) -> Json:
        """Have the supervisor itself do something, with no part for the kernel."""
        running = client.run("", {"housekeeping": [job, arguments], "hold": self._hold}, lambda text: None)
        return (await within_timeout(client, running, HOUSEKEEPING_SECONDS))[0]
