"""What commands print on standard output, for people and for programs."""

import json
import shutil
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich.cells import cell_len, set_cell_size

from ...common.text import one_line, visible
from ...events import Response
from .wrapping import wrapped

MIN_COLUMN = 30
EXIT_STATUS = {"verified": 0, "unverified": 0, "failed": 1, "limit": 1, "error": 3}


def say(text: str) -> None:
    print(visible(text), flush=True)


def print_json(value: Any) -> None:
    print(json.dumps(value, default=str), flush=True)


def print_table(rows: Iterable[Sequence[object]], empty: str) -> None:
    """Aligned columns, of which the last takes the rest of the line, and in a terminal wraps under itself."""
    cells = [[one_line(str(cell), 200) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        start = "".join(set_cell_size(cell, width + 2) for cell, width in zip(row[:-1], widths, strict=False))
        room = shutil.get_terminal_size().columns - cell_len(start)
        lines = wrapped(row[-1], room) if sys.stdout.isatty() and room >= MIN_COLUMN else row[-1:]
        say(start + f"\n{' ' * cell_len(start)}".join(lines))
    if not cells:
        say(empty)


def as_json(response: Response) -> dict[str, Any]:
    steps = [
        {
            "attempt": step.attempt,
            "code": step.code,
            "output": step.result.text,
            "status": step.result.status,
            "findings": list(step.result.failure.findings if step.result.failure else ()),
            "images": list(map(str, step.result.images)),
            "files": list(map(str, step.result.files)),
        }
        for step in response.steps
    ]
    return {
        "status": response.status,
        "answer": response.text,
        "reason": response.reason,
        "verdict": response.verdict and vars(response.verdict),
        "attempts": response.attempts,
        "session": response.session,
        "steps": steps,
        "lessons_written": list(map(vars, response.lessons_written)),
        "lessons_used": list(map(vars, response.lessons_used)),
        "skills_saved": list(response.skills_saved),
        "skills_used": list(response.skills_used),
        "files_changed": list(response.files_changed),
        "usage": vars(response.usage),
    }
