"""The host's time zone, in a form that a container can use whether or not its image has tzdata."""

import base64
import contextlib
import os
import re
import time
import zoneinfo
from pathlib import Path

from ..transport import Json

MAX_RULES_BYTES = 2**16
_NAME = re.compile(r"[\w+-]+(/[\w+-]+)*", re.ASCII)


def time_zone(chosen: str | None) -> Json:
    """The zone's `name`, and its `rules` as a TZif file in base64. Without rules, the name is a rule itself.

    `chosen` is a value of TZ that the user gave for the sandbox.
    """
    value = os.environ.get("TZ") if chosen is None else chosen
    name = "/etc/localtime" if value is None else value.removeprefix(":")
    files = [Path(folder, name) for folder in zoneinfo.TZPATH] if _NAME.fullmatch(name) else []
    if name.startswith("/"):
        files, name = [Path(name)], os.path.realpath(name).partition("/zoneinfo/")[2] or "Local"
    for file in files:
        with contextlib.suppress(OSError), file.open("rb") as stream:
            if (rules := stream.read(MAX_RULES_BYTES)).startswith(b"TZif"):
                return {"name": name, "rules": base64.b64encode(rules).decode()}
    return {"name": _present_offset() if value is None else value, "rules": ""}


def _present_offset() -> str:
    """As POSIX writes it, with the sign reversed. Windows has no file of rules."""
    offset = time.localtime().tm_gmtoff
    hours, minutes = divmod(abs(offset) // 60, 60)
    return f"<{'-' if offset < 0 else '+'}{hours:02}{minutes:02}>{'+' if offset < 0 else '-'}{hours}:{minutes:02}"
