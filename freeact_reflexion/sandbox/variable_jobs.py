"""Has a sandbox pickle a frozen copy's variables, and load pickles into its kernel.

Either can hang or crash at a variable. It is then done again without that one.
"""

import base64
import contextlib
import re
from collections.abc import AsyncIterator
from dataclasses import asdict
from secrets import token_hex

from ..common.masking import Masker
from ..errors import SandboxError
from .kernel_client import SandboxClient, job_code
from .stopping import within_timeout
from .variables import Dump, Loaded, Pickles, as_said, read_report

DUMP_STALL_SECONDS = 10
LOAD_STALL_SECONDS = 30
TOTAL_SECONDS = 600
TRIES = 20


@contextlib.asynccontextmanager
async def dumped(
    client: SandboxClient, copy: str, max_bytes: int, has_path: bool, stalling: dict[str, int], mask: Masker
) -> AsyncIterator[Dump]:
    """`stalling` holds the name and id of each value that is known to hang, and gains any that is found to."""
    name = token_hex(6)
    orders = {"max_bytes": max_bytes, "has_path": has_path, "seconds": DUMP_STALL_SECONDS, "skip": stalling}

    async def read(offset: int, size: int) -> bytes:
        answer = await client.ask("read_dump", {"name": name, "offset": offset, "size": size}, TOTAL_SECONDS)
        with contextlib.suppress(KeyError, TypeError, ValueError):
            if len(data := base64.b64decode(answer["data"])) == size:
                return data
        raise SandboxError("the pickles could not be read")

    try:
        for _ in range(TRIES):
            answer = await client.ask("fill_dump", {"name": name, "copy": copy, "orders": orders}, TOTAL_SECONDS)
            report = read_report(str(answer.get("report", "")), mask)
            stalling |= report.unfinished
            if not report.unfinished:
                break
        pickles = report.pickles
        if not pickles.versions or sum(entry.size for entry in pickles.entries) > max_bytes:
            raise SandboxError(as_said(answer.get("problem", "they could not be pickled"), mask))
        yield Dump(pickles, report.too_large, str(answer.get("path")), read)
    finally:
        await client.notify("drop_dump", {"name": name})


async def load(client: SandboxClient, path: str, pickles: Pickles, mask: Masker) -> Loaded:
    """Load a file of pickles into the kernel. If that dies of one, a fresh kernel takes the others."""
    entries, lost = list(pickles.entries), dict(pickles.lost)
    for _ in range(TRIES):
        printed: list[str] = []
        arguments = {"pickles": list(map(asdict, entries)), "versions": dict(pickles.versions)}
        code = job_code("variables.load", {**arguments, "path": path, "seconds": LOAD_STALL_SECONDS})
        reply, _ = await within_timeout(client, client.run(code, {"loading": True}, printed.append), TOTAL_SECONDS)
        if value := reply.get("value"):
            lost |= {as_said(name, mask): as_said(why, mask) for name, why in value["lost"].items()}
            names = tuple(entry.name for entry in entries if entry.name.isidentifier() and entry.name not in lost)
            return Loaded(names, lost, {key: as_said(text, mask) for key, text in value["versions"].items()})
        if reply["status"] != "died" or client.gone:
            break
        await client.start_kernel()
        marks = re.findall(r"\x1e(\d{1,9})\x1e", "".join(printed))
        if not marks or int(marks[-1]) >= len(entries):
            break
        lost[entries.pop(int(marks[-1])).name] = "loading it hangs or crashes"
    raise SandboxError("they could not be loaded")
