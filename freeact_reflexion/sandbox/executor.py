"""The executor: runs one action at a time, and recovers from whatever the action does."""

import asyncio
import contextlib
import json
import shutil
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..common.cancelling import uninterrupted
from ..common.masking import Masker, without_surrogates
from ..common.text import fenced, some_of
from ..errors import InputError, SandboxError
from ..events import ActionStatus, ExecutionResult, Failure
from ..storage.claims import Claim
from ..storage.workspace import Workspace, new_id
from .capture import Capture
from .client import SandboxClient
from .kernels import KernelCheckpoint, Kernels
from .link import Json
from .spec import Backend, Mount, SandboxSpec
from .stopping import supervised
from .tenancy import Tenancy
from .tools import ToolGate

FORK_SECONDS = 30
MAX_SEARCHED_TASK = 20_000
SERVICE_SECONDS = 120
LISTED_IMAGES = 10
MAX_TRACEBACK = 4_000

OnOutput = Callable[[str], None] | None

_REMAINS = {
    "packages": "These packages stay installed: {}.",
    "lost": "These temporary files had been changed, and were too large to bring back: {}.",
    "left": "These temporary files could not be removed: {}.",
    "shared": "These files stay, since other programs use that folder too: {}.",
}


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


class Executor:
    """A stateful kernel in a sandbox. Calls made at the same time run one after another."""

    def __init__(
        self, backend: Backend, spec: SandboxSpec, workspace: Workspace, mask: Masker, claim: Claim | None = None
    ) -> None:
        self.backend = backend
        self.spec = spec
        self.workspace = workspace
        self.mask = mask
        self.gate = ToolGate()
        self.tenancy = Tenancy(claim)
        self._kernels = Kernels(backend, spec, mask, self.gate)
        self._lock = asyncio.Lock()
        self._unreported = ""
        self._hold: Json | None = None

    async def execute(self, code: str, timeout: float | None = 120, *, on_output: OnOutput = None) -> ExecutionResult:
        """Run Python or IPython code. Failing code is a result, not an exception."""
        return (await self._run(code, {"action": True}, timeout, on_output))[0]

    async def get_module_sources(self, module_names: Sequence[str]) -> str:
        """The source of modules that the sandbox can import, ready to be shown to a model."""
        blocks = []
        for name in [module_names] if isinstance(module_names, str) else module_names:
            try:
                source = await self.service("services.module_source", name=name)
            except ServiceError as error:
                raise InputError(f"Cannot read the module {name} in the sandbox: {error}") from None
            blocks.append(fenced(f"# Module: {name}\n\n{source}"))
        return self.mask("\n\n".join(blocks))

    async def about_files(self, task: str, read: bool = False) -> tuple[str, ...]:
        """Findings about the files that the task names and, with `read`, those that actions read last."""
        # Where actions need approval, nothing is read unasked.
        arguments = {"task": "" if self.gate.approve else task[:MAX_SEARCHED_TASK], "read": read}
        _, findings = await self.call("failures.about_files", arguments, SERVICE_SECONDS)
        return self._masked(findings or [])

    def _masked(self, findings: list[str]) -> tuple[str, ...]:
        return tuple(self.mask(text)[:600] for text in findings[:20])

    async def reset(self) -> None:
        """Replace the kernel with a fresh one. Files and installed packages stay."""
        async with self._lock:
            self._unreported = ""
            await self._kernels.replace(None)

    async def checkpoint(self, label: str, spare: KernelCheckpoint | None = None) -> KernelCheckpoint:
        """Note the variables and the scratch space as they are. `label` completes "as they were at ..."."""
        async with self._lock:
            client = await self._client()
            checkpoint = KernelCheckpoint(label, empty=self._kernels.empty)
            await self._keep_house(client, "save", name=checkpoint.name)
            if checkpoint.empty:
                self._kernels.latest = checkpoint
                return checkpoint
            freezing = client.run("", {"freeze": checkpoint.name, "hold": self._hold}, lambda text: None)
            reply, _ = await supervised(client, freezing, FORK_SECONDS)
            return await self._kernels.keep(checkpoint, reply, spare)

    async def restore(self, checkpoint: KernelCheckpoint | None) -> bool:
        """Go back to a checkpoint, or else to a fresh kernel. Return whether it was the former.

        Processes that have started since are ended, and the scratch space goes back too.
        """
        async with self._lock:
            self._unreported = ""
            return await self._kernels.replace(checkpoint, clear_up=True)

    def remains(self) -> list[str]:
        """What the last restore could not put back in the sandbox, in sentences."""
        found = self._kernels.client.remains if self._kernels.client else {}
        return [self.mask(text.format(some_of(found[kind]))) for kind, text in _REMAINS.items() if found.get(kind)]

    async def pid(self) -> int | None:
        """The host's id for the process that all of the sandbox's descend from."""
        return await self._kernels.client.link.pid() if self._kernels.client else None

    @contextlib.asynccontextmanager
    async def paused_between_actions(self, new_servers: bool) -> AsyncIterator[None]:
        """Inside this block, threads and processes run only while an action does.

        Servers that already listen are exempt, and with `new_servers` so are later ones.
        """
        self._hold = {"id": new_id(), "new_servers": new_servers}
        try:
            yield
        finally:
            self._hold = None
            await uninterrupted(self._resume())

    async def prepare_check(self, modules: Sequence[str], runners: Sequence[str]) -> "CheckPreparation":
        """End the processes that have started since `paused_between_actions`, and look into `runners`."""
        async with self._lock:
            reply = await self._keep_house(await self._client(), "prepare_check", modules=modules, runner_names=runners)
        if reply["status"] != "ok":
            raise SandboxError(f"The sandbox could not prepare the check: {reply.get('problem', 'it stopped')}.")
        return CheckPreparation(**reply["value"])

    async def _resume(self) -> None:
        async with self._lock:
            if client := self._kernels.client:
                await self._keep_house(client, "nothing")  # Any request without the hold ends it.

    async def _keep_house(self, client: SandboxClient, job: str, **arguments: Any) -> Json:
        run = client.run("", {"housekeeping": [job, arguments], "hold": self._hold}, lambda text: None)
        return (await supervised(client, run, SERVICE_SECONDS))[0]

    async def release(self, checkpoint: KernelCheckpoint) -> None:
        await self._kernels.release(checkpoint.name)

    async def shell(self, command: str, stdin: str, timeout: float) -> tuple[ExecutionResult, Any]:
        """Run a command in a process apart from the kernel. Also return its exit status."""
        result, reply = await self._run(command, {"stdin": without_surrogates(stdin)}, timeout)
        return result, reply.get("exit_code")

    async def service(self, job: str, /, **arguments: Any) -> Any:
        """Call a function of the guest's, named as "module.function"."""
        result, value = await self.call(job, arguments, SERVICE_SECONDS)
        if result.status != "ok":
            raise ServiceError(result.failure.summary if result.failure else result.text)
        return value

    async def call(
        self, job: str, arguments: Json, timeout: float, on_output: OnOutput = None
    ) -> tuple[ExecutionResult, Any]:
        """Like `service`, for a job that runs other people's code and so may print or fail."""
        request = json.dumps([job, arguments])
        code = f"__import__('freeact_guest.services').services.serve({request!r})"
        result, reply = await self._run(code, {}, timeout, on_output)
        return result, reply.get("value")

    @contextlib.asynccontextmanager
    async def trial(self) -> AsyncIterator["Executor"]:
        """A second sandbox that cannot have an effect: no network, variables, tools or writes."""
        mounts = tuple(Mount(grant.path, read_only=True) for grant in self.spec.grants)
        outputs = self.spec.outputs / f"trial-{new_id()}"
        spec = replace(self.spec, workdir=None, outputs=outputs, mounts=mounts, network=False, env={}, tools=())
        trial = Executor(self.backend.confined(), spec, self.workspace, self.mask)
        try:
            yield trial
        finally:
            await trial.close()
            shutil.rmtree(outputs, ignore_errors=True)

    async def close(self) -> None:
        await self.tenancy.end()
        await self._kernels.close()
        with contextlib.suppress(OSError):
            self.spec.outputs.rmdir()

    async def _client(self) -> SandboxClient:
        if self._kernels.client is None:
            had_variables = not self._kernels.empty
            fate = await self._revive()
            self._unreported = fate if had_variables else self._unreported
        if (client := self._kernels.client) is None:
            raise SandboxError("The kernel died as soon as it had started.")
        return client

    async def _revive(self) -> str:
        """Replace a dead kernel, and say what became of its variables."""
        latest = self._kernels.latest
        if await self._kernels.replace(latest) and latest and not latest.empty:
            return f"Variables are back as they were at {latest.label}; later ones are gone. Files were not rewound."
        return "All variables and imports are gone. Files were not rewound."

    async def _run(
        self, code: str, metadata: Json, timeout: float | None, on_output: OnOutput = None
    ) -> tuple[ExecutionResult, Json]:
        if timeout is not None and not timeout > 0:
            raise InputError(f"The timeout must be a positive number of seconds, not {timeout}.")
        async with self._lock:
            client = await self._client()
            capture, earlier = Capture(self.mask, on_output), ""
            if "action" in metadata:
                self._kernels.empty = False
                earlier = self._unreported
            run = client.run(without_surrogates(code), {**metadata, "hold": self._hold}, capture.write)
            reply, in_time = await supervised(client, run, timeout)
            if self._kernels.closed:
                raise SandboxError("The execution environment was closed while code was running.")
            if earlier:
                self._unreported = ""
                capture.note(f"[The kernel was restarted before this action. {earlier}]")
            fate = await self._revive() if reply["status"] == "died" else ""
            result = await self._conclude(capture, {**reply, "fate": fate}, None if in_time else timeout)
            return replace(result, variables_kept=not (fate or earlier)), reply

    async def _conclude(self, capture: Capture, reply: Json, exceeded: float | None) -> ExecutionResult:
        capture.finish(reply)
        images: list[Path] = reply["images"]
        for image in images[:LISTED_IMAGES]:
            capture.note(f"[Image saved: {self.backend.guest_path(image)}]")
        if len(images) > LISTED_IMAGES:
            capture.note(f"[{len(images) - LISTED_IMAGES} more images are in the same folder]")
        if reply["images_dropped"]:
            capture.note(f"[{reply['images_dropped']} images over the limit were not saved]")
        status, failure = self._explain(capture, reply, exceeded)
        places = (self.spec.outputs, self.backend.guest_path)
        if capture.is_large:
            printed, log = await asyncio.to_thread(capture.render, *places)
        else:
            printed, log = capture.render(*places)
        return ExecutionResult(capture.close(printed), status, tuple(images), True, failure, log)

    def _explain(self, capture: Capture, reply: Json, exceeded: float | None) -> tuple[ActionStatus, Failure | None]:
        raised = reply.get("failure") or {}
        line = int(raised.get("line", 0))
        if raised:
            capture.note(self.mask(raised["traceback"])[:MAX_TRACEBACK])
        died = reply["status"] == "died"
        if exceeded is not None:
            summary = f"Timed out after {exceeded:g} s"
            fate = f"It ignored the interrupt, so the kernel was restarted. {reply['fate']}"
            capture.note(f"[{summary}. {fate if died else 'Variables are kept.'}]")
            return "timeout", Failure(summary, line)
        if died:
            code = reply.get("exit_code")
            summary = _cause_of_death(code, self.spec.limits.memory)
            capture.note(f"[{summary}. {reply['fate']}]")
            return "died", None if code is None else Failure(summary)
        if reply["status"] == "ok":
            return "ok", None
        summary = raised.get("summary") or f"Exit status {reply.get('exit_code')}"
        findings = self._masked(raised.get("findings", []))
        summary, source = (self.mask(text)[:MAX_TRACEBACK] for text in (summary, raised.get("source", "")))
        return "error", Failure(summary, line, source, findings)


class ServiceError(SandboxError):
    """A job in the guest raised."""


def _cause_of_death(exit_code: int | None, memory: str) -> str:
    if exit_code is None:
        return "The sandbox stopped"
    if exit_code == -9:
        return f"The kernel was killed, most likely for want of memory (the limit is {memory})"
    if exit_code < 0:
        name = {6: "abort", 11: "segmentation fault"}.get(-exit_code, f"signal {-exit_code}")
        return f"The kernel crashed ({name})"
    return f"The kernel exited with status {exit_code}"
