"""Runs a skill's tests: that it imports, its kept calls, and its tests folder under pytest."""

import ast
import asyncio
import base64
import functools
import importlib.metadata
import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ..common.syntax import parse_module
from ..common.text import one_line
from ..errors import InputError
from ..sandbox import jobs
from .replays import SECONDS, Trial, read_replays, why_failed
from .requirements import declared_by
from .skill import Skill, read_source

FILE_SECONDS = 1_800
# pytest and those of its dependencies that a kernel does not bring. All are pure Python.
LENT_PACKAGES = ("pytest", "pytest-asyncio", "pluggy", "iniconfig", "typing-extensions")


@dataclass(frozen=True)
class TestResult:
    """`passed` is None for a test that was skipped, or cannot be run here."""

    skill: str
    test: str
    passed: bool | None
    detail: str = ""


async def run_tests(trial: Trial, skill: Skill, source: str = "") -> list[TestResult]:
    """With `source`, that code is tested in place of the skill's own."""
    stand_in = (skill.name, source) if source else ()
    results = []
    if skill.kind == "module":
        await trial.begin(*stand_in)
        loaded = await trial.sandbox.execute(f"import {skill.name}", SECONDS)
        if loaded.status != "ok":
            return [TestResult(skill.name, "import", False, why_failed(loaded))]
        results.append(TestResult(skill.name, "import", True))
    folder = Path(skill.path)
    try:
        replays = read_replays(folder)
    except InputError as error:
        return [*results, TestResult(skill.name, "tests", False, str(error))]
    for number, replay in enumerate(replays, 1):
        await trial.begin(*stand_in)
        results.append(TestResult(skill.name, f"replay {number}", *await trial.repeat(replay)))
    written = []
    if files := files_of_tests(folder):
        await trial.begin(*stand_in)
        for file in files:
            written += await _run_file(trial, skill, file, preload=bool(source))
    if written and all(result.passed is None for result in written):
        written.append(TestResult(skill.name, "tests", False, "none of them ran"))
    return [*results, *written]


def files_of_tests(folder: Path) -> list[Path]:
    """Those that pytest would find in the skill's tests folder."""
    found = {path for pattern in ("test_*.py", "*_test.py") for path in folder.glob(f"tests/**/{pattern}")}
    return sorted(path for path in found if not any(part[0] == "." for part in path.relative_to(folder).parts))


async def _run_file(trial: Trial, skill: Skill, file: Path, preload: bool) -> list[TestResult]:
    sandbox, folder = trial.sandbox, Path(skill.path)

    def result(test: str, passed: bool | None, detail: str) -> TestResult:
        return TestResult(skill.name, one_line(sandbox.mask(test)), passed, one_line(sandbox.mask(detail), 400))

    try:
        tree = parse_module(read_source(file))
    except (InputError, SyntaxError) as error:
        return [result("tests", False, f"{file.name}: {error}")]
    if not await jobs.has_pytest(sandbox):
        await jobs.lend_pytest(sandbox, await asyncio.to_thread(pytest_archive))
    ran, reply = await jobs.run_test_file(
        sandbox,
        folder=await jobs.skill_folder(sandbox, folder.name) or "",
        file=file.relative_to(folder).as_posix(),
        packages=declared_by(skill).names,
        preload=skill.name if preload else "",
        seconds=SECONDS,
        timeout=FILE_SECONDS,
    )
    if ran.status != "ok" or not reply:
        return [result(file.name, False, why_failed(ran))]
    if problem := reply.get("problem"):
        return [result(file.name, problem["passed"], problem["detail"])]
    tests = reply["tests"]
    collected = {(owner, test["function"]) for test in tests for owner in test["owners"]}
    return [
        *(result(test["name"], test["passed"], test["detail"]) for test in tests),
        *(result(*left_out) for left_out in _left_out(tree.body, "", collected)),
    ]


def _left_out(
    body: list[ast.stmt], owner: str, collected: set[tuple[str, str]]
) -> Iterator[tuple[str, bool | None, str]]:
    """The tests that the source defines, in the class `owner` or in none, and that pytest did not run."""
    seen = set()
    for node in reversed(body):
        if not isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        is_replaced = node.name in seen
        seen.add(node.name)
        name = f"{owner}::{node.name}" if owner else node.name
        if is_replaced and node.name.startswith(("test", "Test")):
            yield name, None, f"the one at line {node.lineno} is replaced by a later one of that name"
        elif isinstance(node, ast.ClassDef):
            yield from _left_out(node.body, node.name, collected)
        elif _is_test(node) and (owner, node.name) not in collected:
            if owner and not owner.startswith("Test"):  # It may be a helper with a method of such a name.
                yield name, None, "pytest collects only classes whose names start with Test"
            else:
                yield name, False, "pytest did not collect it" + ("; does its class have an __init__?" if owner else "")


def _is_test(node: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    decorators = (ast.unparse(getattr(decorator, "func", decorator)) for decorator in node.decorator_list)
    return node.name.startswith("test") and not any(name.endswith("fixture") for name in decorators)


@functools.cache
def pytest_archive() -> str:
    """Our own pytest as a zip file in base64, for an image that was built without one."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in (file for package in LENT_PACKAGES for file in importlib.metadata.files(package) or ()):
            if ".." not in file.parts and (file.suffix == ".py" or file.name == "METADATA"):
                archive.writestr(file.as_posix(), file.read_binary())
    return base64.b64encode(buffer.getvalue()).decode()
