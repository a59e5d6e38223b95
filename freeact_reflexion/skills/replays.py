"""Runs a skill's call where it can have no effect, on copies of its inputs, and compares the result."""

import ast
import base64
import contextlib
import hashlib
import io
import json
import posixpath
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..checkpoints.objects import Objects
from ..common.syntax import parse
from ..common.text import one_line
from ..events import ExecutionResult
from ..models.reply_cache import ReplyCache
from ..sandbox import jobs, trial_jobs
from ..sandbox.protocol import Sandbox
from ..storage.workspace import Workspace
from .recorded_replies import RecordedReplies
from .skill import BrokenSkillError, read_file

FORMAT = 1
SECONDS = 30
MAX_COPIED_BYTES = 200 * 2**20
MAX_COPIED_FILES = 2_000
MAX_KEPT_BYTES = 8 * 2**20
MAX_CASES = 8


@dataclass(frozen=True)
class Replay:
    """A call that is kept as a test. Its output and its files are kept as digests, so that it holds no data.

    A binary file that it writes has an empty digest, since those often hold the time. For a workbook or a database,
    `cells` has the digest of its values. `folders` have to be there for it to write into. `turn` marks what added it.
    A case without `rich_output` was stored when tables were printed in another way, and is run that way.
    If it calls a model, `replies` is the digest of what that `model` said.
    """

    call: str
    output: str
    inputs: dict[str, str] = field(default_factory=dict)
    written: dict[str, str] = field(default_factory=dict)
    cells: dict[str, str] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)
    turn: str = ""
    rich_output: bool = False
    replies: str = ""
    model: str = ""

    def difference_from(self, stored: "Replay") -> str:
        """How this run's result differs from that of the stored one, if it does."""
        if self.output != stored.output:
            return "it prints something else now"
        if self.written.keys() != stored.written.keys():
            return "it writes other files now"
        digests = [*(self.written.items() ^ stored.written.items()), *(stored.cells.items() - self.cells.items())]
        return f"it writes other values to {min(digests)[0]} now" if digests else ""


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
    optional = ("cells", "folders", "turn", "rich_output", "replies", "model")
    rows = [{key: value for key, value in vars(r).items() if value or key not in optional} for r in replays]
    return json.dumps({"format": FORMAT, "replays": rows}, indent=1) + "\n"


def with_case(replays: list[Replay], new: Replay) -> list[Replay]:
    """Past the limit, the oldest but the first gives way."""
    kept = [*(old for old in replays if (old.call, old.inputs) != (new.call, new.inputs)), new]
    return kept if len(kept) <= MAX_CASES else [kept[0], *kept[1 - MAX_CASES :]]


class Trial:
    """`sandbox` comes from `Sandbox.trial()`, and sees the working folder `workdir` read-only."""

    def __init__(self, sandbox: Sandbox, workspace: Workspace, workdir: Path | None) -> None:
        self.sandbox = sandbox
        self._source = sandbox.guest_path(workdir) if workdir else ""
        self._inputs = Objects(workspace.skill_inputs)
        self._reply_cache = ReplyCache(workspace)

    async def begin(self, module: str = "", source: str = "") -> None:
        """Start with a fresh kernel and an empty folder. `source` then stands in for the skill `module`."""
        await self.sandbox.reset()
        await jobs.begin_trial(self.sandbox, module, source)

    async def record(self, call: str, before: dict[str, bytes | None]) -> tuple[ExecutionResult, Replay]:
        """Run a new call on the folder as it was. `before` has the files that the turn has since changed."""
        await self.copy_folder(call, before)
        present = await trial_jobs.folders(self.sandbox)
        result, replay = await self._run(call, self._replies())
        needed = {posixpath.dirname(path) for path in replay.written}.intersection(present)
        return result, replace(replay, folders=sorted(needed), rich_output=True)

    async def copy_folder(self, call: str, before: dict[str, bytes | None]) -> None:
        constants = (node.value for node in ast.walk(parse(call) or ast.Pass()) if isinstance(node, ast.Constant))
        mentioned = [value for value in constants if isinstance(value, str)]
        earlier = {path: None if data is None else _encoded(data) for path, data in before.items()}
        await jobs.copy_folder(self.sandbox, self._source, mentioned, earlier, MAX_COPIED_BYTES, MAX_COPIED_FILES)

    async def execute(self, code: str, replies: RecordedReplies | None = None) -> ExecutionResult:
        async with self.sandbox.screening_tool_calls(None, None, caller=replies or self._replies()):
            return await self.sandbox.execute(code, SECONDS)

    def _replies(self, digest: str = "") -> RecordedReplies:
        return RecordedReplies(self._inputs, self._reply_cache, digest)

    async def _run(self, call: str, replies: RecordedReplies) -> tuple[ExecutionResult, Replay]:
        result = await self.execute(call, replies)
        if result.status != "ok":
            return result, Replay(call, output_digest(result))
        files = await jobs.trial_files(self.sandbox)
        binary = [path for path, digest in files["written"].items() if not digest]
        cells = await trial_jobs.cell_digests(self.sandbox, ".", binary) if binary else {}
        case = Replay(call, output_digest(result), files["read"], files["written"], cells)
        return result, replace(case, replies=replies.keep(), model=replies.model)

    async def cells_in_workdir(self, paths: list[str]) -> dict[str, str]:
        """The digests of the values in the working folder's own workbooks and databases."""
        return await trial_jobs.cell_digests(self.sandbox, self._source, paths) if paths else {}

    async def keep_inputs(self, replay: Replay, before: dict[str, bytes | None]) -> None:
        """Keep small inputs in the workspace, apart from the skill, so that its test outlives them."""
        paths = [path for path in replay.inputs if path not in before]
        read = await jobs.read_inputs(self.sandbox, self._source, paths, MAX_KEPT_BYTES)
        self._inputs.names()
        for content in [*map(base64.b64decode, read), *filter(None, map(before.get, replay.inputs))]:
            self._inputs.put(io.BytesIO(content))

    async def repeat(self, replay: Replay) -> tuple[bool | None, str]:
        """Whether a kept call still gives its result, and if not, why. None if its inputs are not here."""
        if missing := await self._place_inputs(replay):
            return None, f"its input {missing[0]} is not here as it was"
        result, now = await self._run(replay.call, replies := self._replies(replay.replies))
        if replies.is_lacking and (result.status != "ok" or now.difference_from(replay)):
            return None, "it asks a model something whose reply is not here"
        if result.status != "ok":
            return False, why_failed(result)
        difference = now.difference_from(replay)
        return not difference, difference + (f": {one_line(result.text, 120)}" if now.output != replay.output else "")

    async def run_again(self, replay: Replay) -> tuple[ExecutionResult, Replay] | None:
        """What a kept call gives now, and the case that would expect that. None if its inputs are not here."""
        if await self._place_inputs(replay):
            return None
        result, now = await self._run(replay.call, replies := self._replies(replay.replies))
        if replies.is_lacking and (result.status != "ok" or now.difference_from(replay)):
            return None
        expected = replace(replay, output=now.output, written=now.written, cells=now.cells)
        return result, replace(expected, replies=now.replies, model=now.model or replay.model)

    async def _place_inputs(self, replay: Replay) -> list[str]:
        given = {}
        for path, digest in replay.inputs.items():
            with contextlib.suppress(OSError), self._inputs.open(digest) as file:
                given[path] = _encoded(file.read())
        if not replay.rich_output:
            await trial_jobs.display_as_first_release(self.sandbox)
        if replay.folders:
            await trial_jobs.make_folders(self.sandbox, replay.folders)
        return await jobs.place_inputs(self.sandbox, self._source, replay.inputs, given)


def why_failed(result: ExecutionResult) -> str:
    return one_line(result.failure.summary if result.failure else result.text, 200)


def comparable(result: ExecutionResult) -> str:
    """A result's text, less what differs between two runs of the same code. Its digest is stored in skills."""
    stand_ins = {"image": "[image]", "file": "[image]", "old_code": ""}
    remarks = (stand_ins.get(remark.kind, remark.text) for remark in result.remarks)
    text = "\n".join(filter(None, [result.output, *remarks])) if result.output != result.text else result.text
    return re.sub(r"0x[0-9a-f]{6,}|\S+\.log\]", "", text).strip()


def output_digest(result: ExecutionResult) -> str:
    return hashlib.sha256(comparable(result).encode()).hexdigest()


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()
