"""Reads what older logs hold only as text."""

import re
from dataclasses import replace

from ..events import ExecutionResult, Remark


def with_remarks(result: ExecutionResult) -> ExecutionResult:
    """Find the saved images and the failed commands of a result that was logged without them."""
    lines, remarks = result.text.split("\n"), list[Remark]()
    first = next((n for n, line in enumerate(lines) if result.images and line.startswith("[Image saved: ")), len(lines))
    while first < len(lines) and lines[first].startswith("[Image saved: "):
        remarks.append(Remark("image", lines[first]))
        first += 1
    if rest := "\n".join(lines[first:]):
        remarks.append(Remark("traceback" if result.failure else "more_images", rest))
    failed_commands = len(re.findall(r"(?m)^\[exit status \d+\]$", result.text))
    return replace(result, remarks=tuple(remarks), failed_commands=failed_commands)
