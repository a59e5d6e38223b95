"""Fetches a public data set once, and keeps it in the user's cache."""

import asyncio
import hashlib
import json
import sys
import urllib.parse
import urllib.request
from collections.abc import Callable
from functools import partial
from http.client import HTTPException
from pathlib import Path

import platformdirs

from ..common.addresses import is_local
from ..common.loop_thread import running_loop
from ..common.progress import Meter, wait_reporting
from ..common.progress_lines import lines_on_stderr
from ..errors import InputError
from . import rows, settings
from .workspace import StrPath

HUB_ROWS = "https://datasets-server.huggingface.co/rows"
PAGE = 100
SECONDS = 20


def local_copy(
    path: StrPath | None,
    source: str,
    gather: Callable[[], bytes] | None = None,
    advice: str = "Give a local copy with path= or --path.",
) -> Path:
    """`source` is a URL, or `hub:OWNER/NAME:CONFIG:SPLIT`. FREEACT_DATA_MIRROR stands in for their servers.

    For a data set of several files, `gather` fetches them and returns JSON Lines.
    """
    if path is not None:
        return Path(path)
    if source.startswith("hub:"):
        gather = partial(_hub_rows, *source.split(":")[1:])
    name = "rows.jsonl" if gather else source.rpartition("/")[2]
    folder = (
        platformdirs.user_cache_path("freeact-reflexion") / "data" / hashlib.sha256(source.encode()).hexdigest()[:12]
    )
    if not (folder / name).exists():
        print(f"Downloading {source}, once.", file=sys.stderr)
        try:
            download = gather or partial(fetch, source)
            task = asyncio.current_task() if running_loop() else None
            content = wait_reporting(download, Meter("Downloading the data set"), lines_on_stderr(), task)
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "draft").write_bytes(content)
            (folder / "draft").replace(folder / name)
        except (OSError, HTTPException, ValueError, LookupError) as error:
            raise InputError(f"Cannot download {source} ({error}). {advice}") from error
    return folder / name


def fetch(url: str) -> bytes:
    if mirror := settings.lookup("FREEACT_DATA_MIRROR"):
        url = f"{mirror.rstrip('/')}/{url.split('/', 3)[3]}"
    proxies = urllib.request.ProxyHandler({} if is_local(url) else None)
    with urllib.request.build_opener(proxies).open(url, timeout=SECONDS) as reply:
        return bytes(reply.read(rows.MAX_BYTES + 1))


def _hub_rows(dataset: str, config: str, split: str) -> bytes:
    lines: list[str] = []
    while True:
        query = {"dataset": dataset, "config": config, "split": split, "offset": len(lines), "length": PAGE}
        page = json.loads(fetch(f"{HUB_ROWS}?{urllib.parse.urlencode(query)}"))
        lines += [json.dumps(row["row"]) for row in page["rows"]]
        if not page["rows"] or len(lines) >= page["num_rows_total"]:
            return "\n".join(lines).encode()
