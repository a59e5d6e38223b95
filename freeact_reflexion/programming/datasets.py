"""Data sets of functions to write. Each is a list of `(task_id, signature, docstring, tests)`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError
from ..storage.downloads import local_copy
from ..storage.rows import read_rows
from ..storage.workspace import StrPath
from .functions import Function
from .languages import Language, language_named

_GITHUB = "https://raw.githubusercontent.com"
HUMANEVAL = {
    "python": f"{_GITHUB}/openai/human-eval/6d43fb980f9fee3c892a914eda09951f772ad10d/data/HumanEval.jsonl.gz",
    "rust": f"{_GITHUB}/noahshinn/reflexion/245fd1190147e464c847e4c385f8c9e88f41562a"
    "/programming_runs/benchmarks/humaneval-rs.jsonl",
}
MBPP = f"{_GITHUB}/google-research/google-research/dec705a28fea05552916c0b83c52f5f23609e8ee/mbpp/sanitized-mbpp.json"
MBPP_TEST_SPLIT = range(11, 511)

Row = dict[str, Any]


class Exercise(NamedTuple):
    task_id: str
    signature: str
    docstring: str
    tests: tuple[str, ...]


class HumanEvalDataset(list[Exercise]):
    """The HumanEval tasks.

    Each task has one test, which is the whole of its published check.
    """

    def __init__(self, language: str = "python", path: StrPath | None = None) -> None:
        known = language_named(language)
        if path is None and known.name not in HUMANEVAL:
            raise InputError(f"HumanEval in {known.name} has no official copy. Give one with path= or --path.")
        file = local_copy(path, HUMANEVAL.get(known.name, ""))
        super().__init__(_read(file, lambda row: _exercise(row, known, (published_test(row, known),))))


class MBPPDataset(list[Exercise]):
    """The MBPP tasks.

    The test split of the sanitised set. The signature is the reference solution's.
    """

    def __init__(self, path: StrPath | None = None) -> None:
        every = _read(local_copy(path, MBPP), _mbpp)
        super().__init__(exercise for exercise in every if int(exercise.task_id) in MBPP_TEST_SPLIT)


class LeetcodeHardDataset(list[Exercise]):
    """The LeetcodeHard tasks.

    Its hidden tests are not public, so `tests` are the visible ones.
    """

    def __init__(self, path: StrPath | None = None) -> None:
        if path is None:
            raise InputError("LeetcodeHard cannot be downloaded. Give your own JSONL with path= or --path.")
        python = language_named("python")
        super().__init__(_read(Path(path), lambda row: _exercise(row, python, tuple(row["visible_tests"]))))


def published_test(row: Row, language: Language) -> str:
    return f"{row['test']}\ncheck({row['entry_point']})\n" if language.name == "python" else str(row["test"])


def task_id(row: Row) -> str:
    return str(row["task_id"] if "task_id" in row else row["name"])


def _read(path: Path, convert: Callable[[Row], Exercise]) -> list[Exercise]:
    exercises = []
    for line, row in read_rows(path, "prompt"):
        try:
            exercises.append(convert(row))
        except KeyError as error:
            raise InputError(f"Line {line} of {path} has no {error}.") from None
        except (TypeError, AttributeError, ValueError, IndexError) as error:
            raise InputError(f"Line {line} of {path} is not a task of this data set: {error}") from None
    return exercises


def _exercise(row: Row, language: Language, tests: tuple[str, ...]) -> Exercise:
    if "signature" in row and "docstring" in row:
        function = Function(row["signature"], row["docstring"], language)
    else:
        function = Function.of_prompt(row["prompt"], language)
    return Exercise(task_id(row), function.signature, function.docstring, tests)


def _mbpp(row: Row) -> Exercise:
    headers = re.finditer(r"^def\s+(\w+)\s*\(.*?\)\s*:", row["code"], re.MULTILINE | re.DOTALL)
    signature = [header[0] for header in headers if re.search(rf"\b{header[1]}\s*\(", row["test_list"][0])][-1]
    tests = tuple("\n".join([*row.get("test_imports", []), test]) for test in row["test_list"])
    return Exercise(str(int(row["task_id"])), signature, row["prompt"], tests)
