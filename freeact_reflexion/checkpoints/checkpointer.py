"""Checkpoints of files, variables and conversation together, and the way back to one."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from ..common.cancelling import uninterrupted
from ..common.text import some_of
from ..errors import FreeactError
from ..events import Restored
from ..models.conversation import Conversation, History
from ..sandbox import jobs
from ..sandbox.protocol import KernelCheckpoint, Sandbox
from ..storage.workdir_lock import WorkdirLock
from .history import FileHistory, FileReport, display_paths, work_paths
from .saved_variables import SavedVariables

LISTED_PROBLEMS = 10

RestoreKind = Literal["reset", "best", "undo", "redo"]


@dataclass(frozen=True)
class Checkpoint:
    """One that was read from a session's log has no `kernel`.

    One that lies between two turns lists the finished turns before it in `after`. Their variables are saved on disk.
    """

    history: History
    files: int
    kernel: asyncio.Task[KernelCheckpoint] | None = None
    after: tuple[int, ...] | None = None


class Checkpointer:
    """Without a sandbox, as after the session's process has ended, there are no variables to restore."""

    def __init__(
        self,
        conversation: Conversation,
        files: FileHistory,
        workdir_lock: WorkdirLock | None,
        sandbox: Sandbox | None,
        saved: SavedVariables | None,
    ):
        self.files = files
        self._conversation = conversation
        self._workdir_lock = workdir_lock
        self._sandbox = sandbox
        self._saved = saved
        self._kernel: asyncio.Task[KernelCheckpoint] | None = None
        self._first_look: asyncio.Task[None] | None = None
        self._acting = 0
        self._announced_paths: set[str] = set()
        self._announced_file_problem = self._announced_fork_problem = ""

    def start_checkpoint(
        self, label: str, spare: Checkpoint | None = None, release: Sequence[Checkpoint] = ()
    ) -> Checkpoint:
        """Start a checkpoint without blocking.

        The file snapshot and the kernel fork run in the background. `acting()` waits for both before any code runs.
        `spare` is an older checkpoint that must not be dropped to make room, and `release` lists obsolete ones.
        """
        if self._first_look is None or self._first_look.done():
            self._first_look = asyncio.create_task(asyncio.to_thread(self._store_files))
        self._kernel = asyncio.create_task(self._fork(label, spare, release)) if self._sandbox else None
        return Checkpoint(self._conversation.history, self.files.position, self._kernel)

    async def _wait_for_fork(self) -> None:
        if self._kernel:
            await asyncio.shield(self._kernel)

    @contextlib.asynccontextmanager
    async def acting(self) -> AsyncIterator[None]:
        """Wait until the checkpoint is complete, and record changes to files inside this block as the agent's."""
        await self._wait_for_fork()
        if self._first_look:
            await asyncio.shield(self._first_look)
        self._acting += 1  # A subagent's actions run inside its parent's.
        try:
            if self._acting == 1:
                await uninterrupted(asyncio.to_thread(self.files.look, acting=True))
            yield
        finally:
            self._acting -= 1
            if not self._acting:
                await uninterrupted(asyncio.to_thread(self.files.look))

    def require_alone(self) -> None:
        if self._workdir_lock:
            self._workdir_lock.require_alone()

    def new_warnings(self) -> list[str]:
        """What an undo could not bring back if code ran now. Call it inside `acting`. Each is given once."""
        problem, unstored = self.files.problem, self.files.unstored()
        fork = self._kernel.result().problem if self._kernel and self._kernel.done() else ""
        new_paths = unstored.keys() - self._announced_paths
        warnings = []
        if problem and problem != self._announced_file_problem:
            warnings.append(f"There is no checkpoint of the files, so changes to them may not be undone: {problem}.")
        for why in dict.fromkeys(unstored[path] for path in sorted(new_paths)):
            paths = display_paths(path for path in new_paths if unstored[path] == why)
            warnings.append(f"There is no checkpoint of {some_of(paths)}, so a change there cannot be undone: {why}.")
        if fork and fork != self._announced_fork_problem:
            warnings.append(f"There is no checkpoint of the variables, so an undo would lose them: {fork}.")
        self._announced_paths = set(unstored)
        self._announced_file_problem, self._announced_fork_problem = problem, fork
        return warnings

    async def restore(self, checkpoint: Checkpoint, kind: RestoreKind) -> Restored:
        """Callers make this uninterrupted, together with their own record of it."""
        await self._wait_for_fork()
        report = FileReport()

        async def restore_files() -> None:
            nonlocal report
            report = await self._restore_files(checkpoint.files)

        variables_lost, remains = await self._restore_sandbox(checkpoint, restore_files)
        problems = [*filter(None, [variables_lost]), *_file_problems(report), *remains, *await self._stale_handles()]
        self._conversation.history = checkpoint.history
        if left_over := " ".join([*problems, *self._mount_warnings(kind)]):
            self._conversation.tell(f"[The work was rewound, but not wholly. {left_over}]")
        return _as_event(kind, report, problems, variables=bool(self._sandbox) and not variables_lost)

    async def finish_restore(self, position: int, kind: RestoreKind) -> Restored | None:
        """Try again the files that an undo or a redo had to leave. None if that is of no use now."""
        report = await self._restore_files(position)
        if not (report.restored or report.disk_full):
            return None
        if report.restored:
            self._conversation.tell(
                f"[These files have now been rewound too: {some_of(display_paths(report.restored))}.]"
            )
        return _as_event(kind, report, [*_file_problems(report), *await self._stale_handles()], variables=False)

    async def _restore_files(self, position: int) -> FileReport:
        pid = await self._sandbox.pid() if self._sandbox else None
        return await asyncio.to_thread(self.files.restore, position, pid)

    async def _stale_handles(self) -> list[str]:
        if self._sandbox and await jobs.holds_lost_files(self._sandbox):
            return ["Some open files or databases were replaced on disk, and have to be opened again."]
        return []

    def _mount_warnings(self, kind: RestoreKind) -> list[str]:
        """Mounts are not watched, so the next attempt is told that it may find changes there."""
        if kind != "reset" or not self._sandbox:
            return []
        paths = [self._sandbox.guest_path(m.path) for m in self._sandbox.spec.mounts if not m.read_only]
        return [f"Whatever was written to {some_of(paths)} is still there."] if paths else []

    async def release(self, checkpoint: Checkpoint) -> None:
        if self._sandbox and checkpoint.kernel:
            await self._sandbox.release(await asyncio.shield(checkpoint.kernel))

    def _store_files(self) -> None:
        self.files.warm_up()
        self.files.prune()

    async def _fork(self, label: str, spare: Checkpoint | None, release: Sequence[Checkpoint]) -> KernelCheckpoint:
        assert self._sandbox
        try:
            for obsolete in release:
                await self.release(obsolete)
            return await self._sandbox.checkpoint(label, await spare.kernel if spare and spare.kernel else None)
        except FreeactError as error:  # The next action meets the same fault, and reports it.
            return KernelCheckpoint(label, problem=str(error).rstrip("."))

    async def _restore_sandbox(
        self, checkpoint: Checkpoint, restore_files: Callable[[], Awaitable[None]]
    ) -> tuple[str, tuple[str, ...]]:
        """Return why the variables are all lost, if they are, and what else in the sandbox is not as it was."""
        if self._sandbox is None:
            await restore_files()
            return "", ()
        kernel = await checkpoint.kernel if checkpoint.kernel else None
        restore = await self._sandbox.restore(kernel, restore_files)
        if restore.variables or (kernel is None and checkpoint.after == ()):  # Before the first turn there were none.
            return "", restore.problems
        why = (kernel.problem or "their checkpoint was dropped") if kernel else ""
        saved = await self._saved.load(checkpoint.after) if self._saved and checkpoint.after else None
        if saved is None or saved.why_gone:
            why = why or (saved.why_gone if saved else "they belonged to an earlier process")
            return f"All variables and imports are gone: {why}.", restore.problems
        # A program may have run code between the two turns, which only the fork would have had.
        from_disk = [f"Variables come from the copy that was saved when a turn last ended: {why}."] if why else []
        return "", (*from_disk, *saved.problems, *restore.problems)


def _as_event(kind: RestoreKind, report: FileReport, problems: list[str], variables: bool) -> Restored:
    remedies = []
    if report.disk_full:
        remedies.append("free some disk space")
    if report.held:
        remedies.append("close those files")
    if remedies and kind in ("undo", "redo"):
        problems = [*problems, f"To finish, {' and '.join(remedies)}, and then {kind} again."]
    files, edited = work_paths(report.restored), display_paths(report.edited)
    return Restored(kind, files, variables, tuple(problems), edited, report.recovered)


def _file_problems(report: FileReport) -> list[str]:
    if whole := report.problems.get("."):
        return [f"No file was restored: {whole}."]
    lines = [f"{display_paths([path])[0]} was not restored: {why}." for path, why in report.problems.items()]
    if len(lines) > LISTED_PROBLEMS:
        lines[LISTED_PROBLEMS:] = [f"{len(lines) - LISTED_PROBLEMS:,} more files were not restored."]
    return lines
