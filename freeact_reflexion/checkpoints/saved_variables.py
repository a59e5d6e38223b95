"""Saves the variables after each turn, in the background, and brings them back when there is no fork to go to."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from ..common.cancelling import uninterrupted
from ..common.text import one_line, some_of
from ..errors import FreeactError
from ..sandbox.protocol import Sandbox
from ..sandbox.variables import PIECE_BYTES, Dump, Loaded, Pickle, Pickles, describe_lost
from ..storage.workspace import new_id
from .variable_store import TurnVariables, VariableStore

MAX_SAVED_BYTES = 500 * 2**20
# While the variables are small, a turn waits this long for their save, so a kill right after it loses nothing.
WAIT_SECONDS = 0.25
SMALL_BYTES = 8 * 2**20
OVERLAP_BYTES = 4096


@dataclass(frozen=True)
class Return:
    """What a load came to. `problems` are sentences. If no variable is back, `why_gone` says why."""

    names: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    why_gone: str = ""


class SavedVariables:
    """Turns go by their number in the session."""

    def __init__(self, store: VariableStore, sandbox: Sandbox) -> None:
        self._store = store
        self._sandbox = sandbox
        self._saves: list[asyncio.Task[None]] = []
        self._one_writer = asyncio.Lock()
        self._is_small = True
        self._warnings: list[str] = []
        self._too_large: set[str] = set()

    def forget_after(self, turn: int) -> None:
        """If a full disk kept turns out of the log, their numbers are used again."""
        for later in self._store.turns():
            if later > turn:
                self._store.forget(later)

    async def save(self, turn: int) -> None:
        """Take the variables as they are now. Large ones are stored after this has returned."""
        self._saves = [saving for saving in self._saves if not saving.done()]
        for outdated in self._saves[1:]:  # Turns are ending faster than they are saved.
            outdated.cancel()
        self._saves.append(saving := asyncio.create_task(self._save(turn)))
        await asyncio.wait([saving], timeout=WAIT_SECONDS if self._is_small else 0)

    async def finish(self) -> None:
        """Wait until every save has ended."""
        if self._saves:
            await asyncio.wait(self._saves)

    def take_warnings(self) -> list[str]:
        """What a resumed session would lack, for want of room or after a fault."""
        warnings, self._warnings = self._warnings, []
        return warnings

    async def load(self, turns: Sequence[int]) -> Return:
        """Load the variables of the last of `turns` or, failing that, of the latest one that was saved."""
        await self.finish()
        turn = max(set(turns).intersection(self._store.turns()), default=None)
        if turn is None:
            return Return(why_gone="no saved copy of them is kept")
        try:
            saved = await asyncio.to_thread(self._store.read, turn)
            if self._sandbox.backend_name == "none" != saved.backend:
                return Return(why_gone="they were made in a sandbox, and are not loaded outside one")
            loaded = await self._load(saved.pickles)
        except (FreeactError, OSError) as error:
            return Return(why_gone=_why(error))
        missed = [later for later in turns if later > turn]
        problems = [_describe_missed(len(missed)), describe_lost(loaded.lost), self._describe_changes(saved, loaded)]
        return Return(loaded.names, tuple(filter(None, problems)))

    async def _load(self, pickles: Pickles) -> Loaded:
        if not pickles.entries:
            return Loaded(lost=pickles.lost)
        file = self._sandbox.spec.outputs / f".variables-{new_id()}"  # The sandbox can read that folder.
        try:
            return await self._sandbox.load_variables(file, await asyncio.to_thread(self._store.join, pickles, file))
        finally:
            file.unlink(missing_ok=True)

    async def _save(self, turn: int) -> None:
        try:
            async with self._sandbox.dump_variables(MAX_SAVED_BYTES) as dump, self._one_writer:
                self._is_small = not dump or sum(entry.size for entry in dump.pickles.entries) < SMALL_BYTES
                try:
                    await (self._store_dump(turn, dump) if dump else self._write(turn, Pickles()))
                finally:
                    await uninterrupted(asyncio.to_thread(self._prune))
        except (FreeactError, OSError) as error:
            self._warnings.append(f"Variables could not be saved, so a resumed session would lack them: {_why(error)}.")

    async def _store_dump(self, turn: int, dump: Dump) -> None:
        """Small variables come first, and are listed before each large one, so a kill meanwhile costs only that."""
        self._warn_of_size(dump)
        pickles = dump.pickles
        new = sorted((entry for entry in pickles.entries if not self._store.has(entry)), key=lambda entry: entry.size)
        unsaved = {entry.name: "its save was cut off" for entry in new}
        for entry in new:
            if entry.size > SMALL_BYTES:
                await self._write(turn, pickles.without(unsaved))
            if await self._store_unless_secret(dump, entry):
                del unsaved[entry.name]
            else:
                unsaved[entry.name] = "it holds a secret, which is never saved"
        await self._write(turn, pickles.without(unsaved))

    async def _write(self, turn: int, pickles: Pickles) -> None:
        variables = TurnVariables(self._sandbox.backend_name, pickles)
        await uninterrupted(asyncio.to_thread(self._store.write, turn, variables))

    def _prune(self) -> None:
        with contextlib.suppress(OSError):  # Another process may be pruning too. The next save tries again.
            self._store.prune()
            self._store.prune_other_sessions()

    def _warn_of_size(self, dump: Dump) -> None:
        if names := [name for name in dump.too_large if name not in self._too_large]:
            limit = f"{MAX_SAVED_BYTES / 2**20:,.0f} MB"
            self._warnings.append(
                f"A resumed session would lack {some_of(names)}: only {limit} of variables are saved."
            )
        self._too_large = set(dump.too_large)

    async def _store_unless_secret(self, dump: Dump, entry: Pickle) -> bool:
        """The search is done here, since the sandbox must not be told the models' keys."""
        overlap = b""
        with self._store.draft() as draft:
            for start in range(0, entry.size, PIECE_BYTES):
                piece = await dump.read(entry.offset + start, min(PIECE_BYTES, entry.size - start))
                if self._sandbox.mask.occurs_in(overlap + piece):
                    return False
                draft.write(piece)
                overlap = piece[-OVERLAP_BYTES:]
            self._store.keep(draft, entry)
        return True

    def _describe_changes(self, saved: TurnVariables, loaded: Loaded) -> str:
        then, now = saved.pickles.versions, loaded.versions
        changes = [f"{name} {text} (now {now[name]})" for name, text in then.items() if now.get(name, text) != text]
        if saved.backend != self._sandbox.backend_name and (loaded.names or loaded.lost):
            changes.insert(0, f"the sandbox {saved.backend} (now {self._sandbox.backend_name})")
        return f"They were saved with {', '.join(changes)}." if changes else ""


def _describe_missed(turns: int) -> str:
    if not turns:
        return ""
    last = "the last turn" if turns == 1 else f"the last {turns} turns"
    return f"The variables are as they were before {last}, whose own were not saved."


def _why(error: Exception) -> str:
    return one_line(getattr(error, "strerror", None) or str(error), 300).rstrip(".")
