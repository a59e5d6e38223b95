"""Regrades a published Reflexion log, each row with its own prompt and tests."""

import contextlib
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..events import Emit, Progress
from ..programming import TestingEnv
from ..programming.datasets import published_test, task_id
from ..programming.functions import after
from ..programming.languages import Language, language_named
from ..storage.jsonlines import Json
from ..storage.rows import read_rows

SECONDS = 5


async def regrade(path: Path, emit: Emit, **sandbox: Any) -> Json:
    """A row with no `solution` or `completion` is graded on its `canonical_solution`."""
    rows = [(row, *gradable(row, f"Line {line} of {path}")) for line, row in read_rows(path, "solution")]
    if not rows:
        raise InputError(f"{path} holds no row.")
    passed, wrong = 0, []
    async with contextlib.AsyncExitStack() as exits:
        envs = {
            language: await exits.enter_async_context(TestingEnv(SECONDS, language=language, on_event=emit, **sandbox))
            for language in {row[2] for row in rows}
        }
        for number, (row, id, language, program, test) in enumerate(rows, 1):
            (passes,), (message,) = await envs[language].step(program, [test])
            passed += passes
            if passes != row.get("is_solved", True):
                wrong.append({"id": id, "passed": passes, "message": message})
            emit(Progress("Grading", number, len(rows)))
    claims = [bool(row["is_solved"]) for row, *_ in rows if "is_solved" in row]
    graded = sorted({_graded(row) for row, *_ in rows})
    return {
        "total": len(rows),
        "passed": passed,
        "claimed": sum(claims) if claims else None,
        "graded": graded,
        "wrong": wrong,
    }


def _graded(row: Json) -> str:
    return next((key for key in ("solution", "completion", "canonical_solution") if key in row), "solution")


def gradable(row: Json, place: str) -> tuple[str, Language, str, str]:
    """A row's id, language, program and test."""
    try:
        language = language_named(row.get("language") or ("rust" if "fn main" in row["test"] else "python"))
        program = row[_graded(row)] or ""
        # In HumanEval a solution may be a bare body, or lean on a helper of the prompt's.
        if language.name == "python" and not task_id(row).lower().startswith("mbpp"):
            program = after(f"{row['prompt']}\n", program)
        return task_id(row), language, program + "\n", published_test(row, language)
    except KeyError as error:
        raise InputError(f"{place} has no {error}.") from None
    except TypeError:
        raise InputError(f"{place} has a solution or a test that is not text.") from None
