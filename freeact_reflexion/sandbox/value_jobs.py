"""Moves values between the program and the kernel, as data and never as pickles. `value_format` has the format."""

import asyncio
import base64
import contextlib
import difflib
import importlib.resources
import json
from collections.abc import Mapping
from functools import cache
from secrets import token_hex
from typing import Any

from ..common.cancelling import uninterrupted
from ..common.masking import Masker
from ..common.text import one_line, some_of
from ..errors import InputError, SandboxError
from ..events import ExecutionResult
from . import jobs, value_format
from .kernel_client import job_code
from .protocol import Sandbox
from .value_format import packing

MOVING_SECONDS = 600
# In base64, a piece stays below the limit of one message.
PIECE_BYTES = 6 * 2**20
OVERLAP_BYTES = 4096

_KINDS = "JSON values, bytes, dates, decimals, NumPy arrays and pandas objects can be moved, up to 1 GB."


def pack_inputs(values: Mapping[str, object]) -> memoryview:
    """It blocks."""
    try:
        return packing.pack(dict(values))
    except (packing.UnsupportedError, ValueError):
        for name, value in values.items():  # Find the one to blame.
            try:
                packing.pack(value)
            except packing.UnsupportedError as error:
                raise InputError(f"The input {name} {error}. {_KINDS}") from None
            except ValueError as error:
                raise InputError(f"The input {name} cannot be moved: {error}.") from None
    raise InputError(f"Together, the inputs are over the limit of {packing.MAX_BYTES >> 20:,} MB. Pass some as files.")


async def put(sandbox: Sandbox, packed: memoryview, only_missing: bool) -> ExecutionResult:
    """Make a variable of each packed input. It runs as an action, since checkpoints skip a kernel that has had none."""
    file = sandbox.spec.outputs / f".inputs-{token_hex(6)}"  # The sandbox can read that folder.
    try:
        await uninterrupted(asyncio.to_thread(file.write_bytes, packed))
        arguments = {"sources": _sources(), "path": sandbox.guest_path(file), "only_missing": only_missing}
        code = job_code("values.put", arguments)
        result = await sandbox.execute(code, MOVING_SECONDS)
    except OSError as error:
        raise SandboxError(f"The inputs could not be written to {file.parent}: {error.strerror}.") from error
    finally:
        file.unlink(missing_ok=True)
    if result.status != "ok":
        raise InputError(f"The sandbox could not load the inputs: {_why(result)}")
    return result


async def get(sandbox: Sandbox, name: str) -> tuple[Any, bool]:
    """A variable's value, and whether a secret in it was masked."""
    if not (isinstance(name, str) and name.isidentifier()):
        raise InputError(f"get() takes the name of a variable, not {name!r}. Assign an expression to a name first.")
    key = token_hex(6)
    try:
        data = await _read(sandbox, key, await _pack(sandbox, name, key))
    finally:
        with contextlib.suppress(SandboxError):
            await jobs.job_value(sandbox, "values.drop", key=key)
    return await asyncio.to_thread(unpack, memoryview(data), name, sandbox.mask)


async def _pack(sandbox: Sandbox, name: str, key: str) -> int:
    """Have the kernel pack a variable, and return the size."""
    arguments = {"sources": _sources(), "name": name, "key": key}
    result, reply = await sandbox.run_job("values.pack", arguments, MOVING_SECONDS)
    if result.status != "ok":
        raise InputError(f"The variable {name} could not be read: {_why(result)}")
    match reply:
        case {"size": int(size)} if 0 < size <= packing.MAX_BYTES + packing.LENGTH_BYTES:
            return size
        case {"problem": str(problem)}:
            raise InputError(f"The variable {name} {one_line(sandbox.mask(problem), 300)}. {_KINDS}")
        case {"names": list(found)}:
            names = [one_line(sandbox.mask(str(other)), 80) for other in found]
            close = difflib.get_close_matches(name, names, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"It has {some_of(names, 10) if names else 'none'}."
            raise InputError(f"The kernel has no variable {name}. {hint}")
    raise SandboxError(f"The sandbox sent no usable value for {name}.")


async def _read(sandbox: Sandbox, key: str, size: int) -> bytearray:
    data = bytearray()
    while wanted := min(PIECE_BYTES, size - len(data)):
        try:
            text = await jobs.job_value(sandbox, "values.read", key=key, offset=len(data), size=wanted)
            piece = base64.b64decode(text)
        except (jobs.JobError, TypeError, ValueError):
            piece = b""
        if len(piece) != wanted:
            raise SandboxError("The value was cut off. The kernel may have been reset while it was read.")
        data += piece
    return data


def unpack(data: memoryview, name: str, mask: Masker) -> tuple[Any, bool]:
    """Secrets in texts are masked. Binary data cannot be masked without damage, so it is refused. It blocks."""
    was_masked = False

    def masked(text: str) -> str:
        nonlocal was_masked
        result = mask(text)
        was_masked |= result != text
        return result

    try:
        parts, text = packing.split(data)
        if not holds_secret(parts, mask):
            unpacker = packing.Unpacker(parts, masked if holds_secret(memoryview(text), mask) else str)
            return unpacker.value(json.loads(text)), was_masked
    except ImportError as error:
        raise InputError(
            f"The variable {name} needs {error.name} in this program too. Install that, or convert the value first."
        ) from None
    except Exception as error:
        why = one_line(mask(f"{type(error).__name__}: {error}"), 200)
        raise SandboxError(f"The sandbox sent no usable value for {name} ({why}).") from None
    raise InputError(f"The variable {name} holds a secret in binary data, where it cannot be masked.")


def holds_secret(data: memoryview, mask: Masker) -> bool:
    starts = range(0, len(data), PIECE_BYTES)
    return any(mask.occurs_in(bytes(data[start : start + PIECE_BYTES + OVERLAP_BYTES])) for start in starts)


def _why(result: ExecutionResult) -> str:
    why = one_line(result.failure.summary if result.failure else result.text, 300).rstrip(".")
    if result.status == "died" or why.startswith("MemoryError"):
        return f"{why}. Moving a value takes about three times its size in memory, so raise the sandbox's limit."
    return f"{why}."


@cache
def _sources() -> dict[str, str]:
    files = (file for file in importlib.resources.files(value_format).iterdir() if file.name.endswith(".py"))
    return {file.name.removesuffix(".py"): file.read_text("utf-8") for file in files}
