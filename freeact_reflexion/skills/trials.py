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
from ..sandbox.executor import Executor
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
    """`sandbox` comes from `executor.trial()`, and sees the working folder read-only at `workdir`."""

    def __init__(self, sandbox: Executor, workdir: Path | None) -> None:
        self.sandbox = sandbox
        self._source = sandbox.backend.guest_path(workdir) if workdir else ""
        self._inputs = Objects(sandbox.workspace.skill_inputs)

    async def begin(self, module: str = "", source: str = "") -> None:
        """A fresh kernel and an empty folder. `source` then stands in for the skill `module`."""
        await self.sandbox.reset()
        await self.sandbox.service("trials.begin", name=module, source=source)

    async def record(self, call: str, before: dict[str, bytes | None]) -> tuple[ExecutionResult, Replay]:
        """Run a new call on the folder as it was: `before` has what the turn has since changed."""
        strings = [n.value for n in ast.walk(parse(call) or ast.Pass()) if isinstance(n, ast.Constant)]
        await self.sandbox.service(
            "trials.copy_folder",
            source=self._source,
            mentioned=[text for text in strings if isinstance(text, str)],
            earlier={path: None if data is None else _encoded(data) for path, data in before.items()},
            max_bytes=MAX_COPIED_BYTES,
            max_files=MAX_COPIED_FILES,
        )
        result = await self.sandbox.execute(call, SECONDS)
        seen = await self.sandbox.service("trials.report") if result.status == "ok" else {}
        return result, Replay(
            call, output_digest(result.text), dict(seen.get("read", {})), dict(seen.get("written", {}))
        )

    async def keep_inputs(self, replay: Replay, before: dict[str, bytes | None]) -> None:
        """Keep small inputs in the workspace, apart from the skill, so that its test outlives them."""
        paths = [path for path in replay.inputs if path not in before]
        read = await self.sandbox.service("trials.read", source=self._source, paths=paths, max_bytes=MAX_KEPT_BYTES)
        self._inputs.names()
        for content in [*map(base64.b64decode, read), *filter(None, map(before.get, replay.inputs))]:
            self._inputs.put(io.BytesIO(content))

    async def repeat(self, replay: Replay) -> tuple[bool | None, str]:
        """Whether a kept call still gives its result, and if not, why. None if its inputs are not here."""
        given = {}
        for path, digest in replay.inputs.items():
            with contextlib.suppress(OSError), self._inputs.open(digest) as file:
                given[path] = _encoded(file.read())
        missing = await self.sandbox.service("trials.place", source=self._source, wanted=replay.inputs, given=given)
        if missing:
            return None, f"its input {missing[0]} is not here as it was"
        result = await self.sandbox.execute(replay.call, SECONDS)
        if result.status != "ok":
            return False, why_failed(result)
        if output_digest(result.text) != replay.output:
            return False, f"it prints something else now: {one_line(result.text, 120)}"
        if (await self.sandbox.service("trials.report"))["written"] != replay.written:
            return False, "it writes other files now"
        return True, ""


def why_failed(result: ExecutionResult) -> str:
    return one_line(result.failure.summary if result.failure else result.text, 200)


def comparable(output: str) -> str:
    """Output less what differs between two runs of the same code."""
    output = re.sub(r"(?m)^\[Image saved: .*\]$", "[image]", output)
    return re.sub(r"0x[0-9a-f]{6,}|\S+\.log\]", "", output).strip()


def output_digest(output: str) -> str:
    return hashlib.sha256(comparable(output).encode()).hexdigest()


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()
