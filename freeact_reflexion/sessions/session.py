"""An open session: its conversation, its log, and its turns, which can be undone and redone."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from ..checkpoints.checkpointer import Checkpointer, RestoreKind
from ..checkpoints.history import FileHistory
from ..checkpoints.saved_variables import Return, SavedVariables
from ..checkpoints.variable_store import VariableStore
from ..common.cancelling import uninterrupted
from ..common.text import some_of
from ..errors import InputError
from ..events import Notice, Restored, TurnStarted
from ..models.conversation import Conversation
from ..reflection.learning import Learning
from ..sandbox.protocol import Sandbox
from ..sandbox.variables import LISTED_NAMES
from ..storage import trust
from ..storage.workdir_lock import WorkdirLock
from ..storage.workspace import Workspace, new_id, write_whole
from .log import SessionLog, require_no_twin
from .records import Checkpointed, Header, Origin, Record, Undoing
from .state import PastTurn, SessionState, difference

if TYPE_CHECKING:
    from .approvals import ApprovalRequests


class Session:
    """Opening one blocks. The caller holds the log's lock for as long as it is used.

    `notices` holds what the user has yet to be told of its resumption, and `resumption` is what the model was told.
    `requests` is set while a turn runs whose approvals are events.
    """

    def __init__(
        self,
        log: SessionLog,
        files: FileHistory,
        lock: WorkdirLock | None,
        sandbox: Sandbox | None,
        saved: SavedVariables | None = None,
    ) -> None:
        self.id = log.id
        self.state = SessionState(log.id)
        self.conversation = Conversation()
        self.checkpointer = Checkpointer(self.conversation, files, lock, sandbox, saved)
        self.problem = ""
        self.notices: list[Notice] = []
        self.resumption = ""
        self.requests: ApprovalRequests | None = None
        self._saved = saved
        self._sandbox = sandbox
        self._kept_inputs: Path | None = None
        self._lacks_variables = False
        self._log = log
        self._unwritten: deque[tuple[Record, Origin]] = deque()
        for turn, events in self.state.replay(log.read() if log.path.exists() else ()):
            turn.learning = Learning.replayed(events)
        self.conversation.history = self.state.history
        self.conversation.on_change = lambda old, new: self.record(difference(old, new))

    @classmethod
    def open(
        cls,
        workspace: Workspace,
        id: str,
        model: str,
        sandbox: Sandbox,
        lock: WorkdirLock,
        lasting: contextlib.ExitStack,
    ) -> "Session":
        """Begin a session in this sandbox, or resume one. Its log stays locked until `lasting` is closed."""
        log, workdir = SessionLog(workspace, id, sandbox.mask), lock.folder
        with contextlib.ExitStack() as exits:
            exits.enter_context(log.locked())
            require_no_twin(workspace, id)
            resumed = log.path.exists()
            if resumed and (recorded := log.workdir()) != workdir:
                raise InputError(f"The session {id} worked in {recorded}. Resume it with that as the working folder.")
            files = FileHistory(workspace, workdir, id, sandbox.spec.private)
            saved = SavedVariables(store := VariableStore(workspace, id), sandbox)
            session = cls(log, files, lock, sandbox, saved)
            session._kept_inputs = store.folder / "inputs"
            saved.forget_after(session.state.turns_begun)
            lasting.push(exits.pop_all())
        if resumed:
            files.warm_up()  # What a killed action left belongs to its own turn, not to the next.
            waited = any(not pending.waiting.is_inside_action for pending in session.state.pending.values())
            fate = "was waiting for approval, and has not run" if waited else "may have run in part"
            session.conversation.close_actions(f"[The session was cut off here. This action {fate}.]")
            session._lacks_variables = True
        else:
            now = datetime.now(UTC).isoformat(timespec="seconds")
            session.record(Header(workspace.name_of(workdir), model, now))
        return session

    @classmethod
    @contextlib.contextmanager
    def without_sandbox(cls, workspace: Workspace, id: str) -> Iterator["Session"]:
        log = SessionLog(workspace, id)
        with log.locked():
            workdir = trust.resolve(log.workdir())
            if not workdir.is_dir():
                raise InputError(f"The session's working folder {workdir} is gone.")
            with contextlib.closing(WorkdirLock(workdir)) as lock:
                yield cls(log, FileHistory(workspace, workdir, id), lock, None)

    def record(self, record: Record, run_id: str = "", parent_id: str | None = None) -> None:
        """A full disk does not cost the user the turn. `problem` says so until the log has caught up."""
        self.state.apply(record)
        self._unwritten.append((record, Origin.now(run_id, parent_id)))
        try:
            while self._unwritten:
                self._log.write(*self._unwritten[0])
                self._unwritten.popleft()
            self.problem = ""
        except OSError as error:
            self.problem = f"The session's log cannot be written ({error.strerror}). It catches up once it can."

    def begin_turn(self, started: TurnStarted, run_id: str) -> None:
        """Record a new turn, and start its checkpoint. Undone turns can no longer be redone."""
        if self.state.pending:
            self.notices.append(Notice("The last turn's request for approval is withdrawn, since a new turn begins."))
        self.resumption = ""
        self.record(started, run_id)
        obsolete = [checkpoint for past in self.state.undone for checkpoint in (past.start, past.end) if checkpoint]
        start = self.checkpointer.start_checkpoint("the start of this turn", release=obsolete)
        self.record(Checkpointed(start.files))
        turn = self.state.turns[-1]
        turn.start = replace(turn.start, kernel=start.kernel)

    async def load_variables(self) -> None:
        """Once after a resume, bring back the variables of the last finished turn, and say how that went."""
        if not (self._lacks_variables and self._saved):
            return
        self._lacks_variables = False
        if self.state.pending:  # They were saved before it asked.
            turns = dict.fromkeys([*self.state.finished_turns(), self.state.turns[-1].number])
            said = _describe(await self._saved.load(list(turns)), is_cut_off=False)
        elif finished := self.state.finished_turns():
            said = _describe(await self._saved.load(finished), is_cut_off=not self.state.turns[-1].response)
        else:
            said = _describe(Return(why_gone="no turn had finished" if self.state.turns else ""), is_cut_off=False)
        self.resumption = f"[The session was resumed. Files are kept. {said}]"
        self.conversation.tell(self.resumption)
        self.notices.append(Notice(said))

    async def save_variables(self) -> None:
        """Start to save them as the last turn has left them."""
        if self._kept_inputs and not self.state.pending:
            with contextlib.suppress(OSError):
                self._kept_inputs.unlink(missing_ok=True)
        if self._saved:
            await self._saved.save(self.state.turns[-1].number)

    async def save_for_restart(self, inputs: memoryview | None) -> None:
        """Store the variables in the middle of a turn, and any packed `inputs`, which a reset would need again."""
        assert self._saved
        number = self.state.turns[-1].number
        await self._saved.finish()
        self._saved.forget_after(number - 1)  # If this save fails, an earlier one must not pass for it.
        await self._saved.save(number)
        await self._saved.finish()
        if inputs is not None:
            await uninterrupted(asyncio.to_thread(self._keep_inputs, inputs))

    def kept_inputs(self) -> memoryview | None:
        """It blocks."""
        with contextlib.suppress(OSError):
            return memoryview(self._kept_inputs.read_bytes()) if self._kept_inputs else None
        return None

    def _keep_inputs(self, inputs: memoryview) -> None:
        from ..sandbox.value_jobs import holds_secret

        assert self._kept_inputs and self._sandbox
        try:
            self._kept_inputs.unlink(missing_ok=True)
            if not holds_secret(inputs, self._sandbox.mask):
                write_whole(self._kept_inputs, inputs)
        except OSError as error:
            self.notices.append(Notice(f"The inputs could not be stored for a restart: {error.strerror}."))

    async def finish_saving(self) -> None:
        if self._saved:
            await self._saved.finish()

    def take_notices(self) -> list[Notice]:
        notices, self.notices = self.notices, []
        return [*notices, *map(Notice, self._saved.take_warnings() if self._saved else ())]

    async def undo(self) -> Restored:
        if finished := await self._finish("undo"):
            return finished
        if not self.state.turns:
            raise InputError("There is no turn to undo.")
        await asyncio.to_thread(self.checkpointer.require_alone)
        return await uninterrupted(self._undo(self.state.turns[-1]))

    async def redo(self) -> Restored:
        if finished := await self._finish("redo"):
            return finished
        if not self.state.undone:
            raise InputError("There is no undone turn to redo.")
        await asyncio.to_thread(self.checkpointer.require_alone)
        return await uninterrupted(self._redo(self.state.undone[-1]))

    async def _finish(self, kind: RestoreKind) -> Restored | None:
        """If the last undo or redo had to leave files, repeating it first tries those again."""
        if (position := self.state.incomplete.get(kind)) is None:
            return None
        await asyncio.to_thread(self.checkpointer.require_alone)
        restored = await uninterrupted(self.checkpointer.finish_restore(position, kind))
        if restored and restored.files:
            self.record(Notice(f"The {kind} went on, and restored {some_of(restored.files)}."), new_id())
        return restored

    async def _undo(self, turn: PastTurn) -> Restored:
        if turn.end is None:  # Otherwise an undo was interrupted, and this one finishes it.
            self.checkpointer.files.require_record(
                turn.start.files, bool(turn.response and turn.response.files_changed)
            )
            await asyncio.to_thread(self.checkpointer.files.look)  # A kill may have left changes unrecorded.
            end = self.checkpointer.start_checkpoint("the end of the turn", spare=turn.start)
            self.record(Undoing(end.files))
            turn.end = replace(end, after=self.state.finished_turns())
        self.record(restored := await self.checkpointer.restore(turn.start, "undo"), new_id())
        return restored

    async def _redo(self, turn: PastTurn) -> Restored:
        end = turn.end
        assert end
        self.record(restored := await self.checkpointer.restore(end, "redo"), new_id())
        return restored


def _describe(returned: Return, is_cut_off: bool) -> str:
    if returned.why_gone:
        return f"All variables and imports are gone: {returned.why_gone}."
    when = ", as the last finished turn left them" if is_cut_off else ""
    back = f"Variables, imports and functions are back{when}: {some_of(sorted(returned.names), LISTED_NAMES)}."
    return " ".join([back if returned.names else "There are no variables.", *returned.problems])
