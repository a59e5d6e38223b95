"""The patch of a turn or a session, and the file that `run --diff` and `/diff` write it to."""

import asyncio
import os
import secrets
from pathlib import Path
from typing import TYPE_CHECKING

from ..checkpoints.history import display_paths
from ..checkpoints.patches import Patch, make_patch
from ..common.text import counted, some_of
from ..errors import InputError
from ..storage import trust

if TYPE_CHECKING:
    from ..agent import CodeActAgent


class PatchFile:
    """A place for a patch, which is checked before any work is done."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._path = trust.resolve(Path(name))
        if self._path.exists() and not self._path.is_file():
            raise InputError(f"Cannot write the patch to {name}: it is not a regular file.")
        if not (self._path.parent.is_dir() and os.access(self._path.parent, os.W_OK)):
            raise InputError(f"Cannot write the patch to {name}: its folder does not exist, or is read-only.")

    def write(self, patch: Patch) -> str:
        """Return what to tell the user. A link that the sandbox has put in the file's place is replaced."""
        draft = trust.resolve(self._path.parent) / f".draft-{secrets.token_hex(4)}"
        try:
            draft.write_bytes(patch.content)
            draft.replace(draft.with_name(self._path.name))
        except OSError as error:
            raise InputError(f"Cannot write the patch to {self._name}: {error.strerror}.") from error
        finally:
            draft.unlink(missing_ok=True)
        if not patch.files:
            return f"There is no change to put in a patch, so {self._name} is empty."
        where = f" Its paths start at the repository's root, {patch.root}." if patch.root else ""
        return f"Wrote a patch of {counted(len(patch.files), 'file')} to {self._name}.{where}"


async def patch_of(agent: "CodeActAgent", whole_session: bool = False) -> Patch:
    """Of the last turn, or of all."""
    if not await agent.tasks():  # This also opens a resumed session.
        return Patch()
    session = agent.executor.turn_lock.sessions[agent.session]
    first = session.state.turns[0 if whole_session else -1]
    return await asyncio.to_thread(make_patch, session.checkpointer.files, first.start.files)


def omissions(patch: Patch) -> list[str]:
    """A sentence for each reason why the patch lacks changes."""
    reasons = dict.fromkeys(patch.left_out.values())
    paths = {why: display_paths(path for path in patch.left_out if patch.left_out[path] == why) for why in reasons}
    return [f"The patch lacks the changes to {some_of(names)}: {why}." for why, names in paths.items()]
