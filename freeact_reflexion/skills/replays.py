"""Runs a skill's call where it can have no effect, on copies of its inputs, and compares the result."""

import ast
import base64
import contextlib
import hashlib
import io
import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from ..checkpoints.objects import Objects
from ..common.syntax import parse
from ..common.text import one_line
from ..events import ExecutionResult
from ..sandbox import jobs
from ..sandbox.protocol import Sandbox
from ..storage.workspace import Workspace
from .skill import BrokenSkillError, read_file

FORMAT = 1
SECONDS = 30
MAX_COPIED_BYTES = 200 * 2**20
MAX_COPIED_FILES = 2_000
MAX_KEPT_BYTES = 8 * 2**20


@dataclass(frozen=True)
class Replay:
    """A call that is kept as a test. The other fields are digests, so that it holds no data.

    A binary file that it writes has an empty digest, since those often hold the time.
    """

    call: str
    output: str
    inputs: dict[str, str] = field(default_factory=dict)
    written: dict[str, str] = field(default_factory=dict)


def read_replays(skill: Path) -> list[Replay]:
    path = skill / "tests" / "replays.json"
    if not path.exists():
        return []
    from pydantic import TypeAdapter

    try:
        stored = json.loads(read_file(path))
        if stored["format"] != FORMAT:
            raise BrokenSkillError(f"{path} was written by a newer version of freeact-reflexion.")
        return TypeAdapter(list[Replay]).validate_python(stored["replays"])
    except BrokenSkillError:
        raise
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise BrokenSkillError(f"{path} is damaged.") from error


def replays_text(replays: list[Replay]) -> str:
    return json.dumps({"format": FORMAT, "replays": list(map(vars, replays))}, indent=1) + "\n"


class Trial:
    """`sandbox` comes from `Sandbox.trial()`, and sees the working folder `workdir` read-only."""

    def __init__(self, sandbox: Sandbox, workspace: Workspace, workdir: Path | None) -> None:
        self.sandbox = sandbox
        self._source = sandbox.guest_path(workdir) if workdir else ""
        self._inputs = Objects(workspace.skill_inputs)

    async def begin(self, module: str = "", source: str = "") -> None:
        """Start with a fresh kernel and an empty folder. `source` then stands in for the skill `module`."""
        await self.sandbox.reset()
        await jobs.begin_trial(self.sandbox, module, source)

    async def record(self, call: str, before: dict[str, bytes | None]) -> tuple[ExecutionResult, Replay]:
        """Run a new call on the folder as it was. `before` has the files that the turn has since changed."""
        constants = (node.value for node in ast.walk(parse(call) or ast.Pass()) if isinstance(node, ast.Constant))
        mentioned = [value for value in constants if isinstance(value, str)]
        earlier = {path: None if data is None else _encoded(data) for path, data in before.items()}
        await jobs.copy_folder(self.sandbox, self._source, mentioned, earlier, MAX_COPIED_BYTES, MAX_COPIED_FILES)
        result = await self.sandbox.execute(call, SECONDS)
        if result.status != "ok":
            return result, Replay(call, output_digest(result))
        files = await jobs.trial_files(self.sandbox)
        return result, Replay(call, output_digest(result), files["read"], files["written"])

    async def keep_inputs(self, replay: Replay, before: dict[str, bytes | None]) -> None:
        """Keep small inputs in the workspace, apart from the skill, so that its test outlives them."""
        paths = [path for path in replay.inputs if path not in before]
        read = await jobs.read_inputs(self.sandbox, self._source, paths, MAX_KEPT_BYTES)
        self._inputs.names()
        for content in [*map(base64.b64decode, read), *filter(None, map(before.get, replay.inputs))]:
            self._inputs.put(io.BytesIO(content))

    async def repeat(self, replay: Replay) -> tuple[bool | None, str]:
        """Whether a kept call still gives its result, and if not, why. None if its inputs are not here."""
        given = {}
        for path, digest in replay.inputs.items():
            with contextlib.suppress(OSError), self._inputs.open(digest) as file:
                given[path] = _encoded(file.read())
        if missing := await jobs.place_inputs(self.sandbox, self._source, replay.inputs, given):
            return None, f"its input {missing[0]} is not here as it was"
        result = await self.sandbox.execute(replay.call, SECONDS)
        if result.status != "ok":
            return False, why_failed(result)
        if output_digest(result) != replay.output:
            return False, f"it prints something else now: {one_line(result.text, 120)}"
        if (await jobs.trial_files(self.sandbox))["written"] != replay.written:
            return False, "it writes other files now"
        return True, ""


def why_failed(result: ExecutionResult) -> str:
    return one_line(result.failure.summary if result.failure else result.text, 200)


def comparable(result: ExecutionResult) -> str:
    """A result's text, less what differs between two runs of the same code. Its digest is stored in skills."""
    remarks = ("[image]" if remark.kind == "image" else remark.text for remark in result.remarks)
    text = "\n".join(filter(None, [result.output, *remarks])) if result.output != result.text else result.text
    return re.sub(r"0x[0-9a-f]{6,}|\S+\.log\]", "", text).strip()


def output_digest(result: ExecutionResult) -> str:
    return hashlib.sha256(comparable(result).encode()).hexdigest()


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()
