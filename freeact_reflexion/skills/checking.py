"""Runs a skill's tests: that it imports, its kept calls, and the `test_` functions in its tests folder."""

import ast
from dataclasses import dataclass
from pathlib import Path

from ..common.syntax import parse_module
from ..errors import InputError
from ..sandbox import jobs
from .replays import SECONDS, Trial, read_replays, why_failed
from .skill import Skill, read_source


@dataclass(frozen=True)
class TestResult:
    """`passed` is None for a test that cannot be run here."""

    skill: str
    test: str
    passed: bool | None
    detail: str = ""


async def run_tests(trial: Trial, skill: Skill, source: str = "") -> list[TestResult]:
    """With `source`, that code is tested in place of the skill's own."""
    stand_in = (skill.name, source) if source else ()
    await trial.begin(*stand_in)
    loaded = await trial.sandbox.execute(f"import {skill.name}", SECONDS)
    if loaded.status != "ok":
        return [TestResult(skill.name, "import", False, why_failed(loaded))]
    results = [TestResult(skill.name, "import", True)]
    folder = Path(skill.path)
    try:
        replays, functions = read_replays(folder), _test_functions(folder)
    except (InputError, SyntaxError) as error:
        return [*results, TestResult(skill.name, "tests", False, str(error))]
    for number, replay in enumerate(replays, 1):
        await trial.begin(*stand_in)
        results.append(TestResult(skill.name, f"replay {number}", *await trial.repeat(replay)))
    for file, function in functions:
        await trial.begin(*stand_in)
        place = await jobs.skill_folder(trial.sandbox, folder.name)
        result = await jobs.run_skill_test(trial.sandbox, f"{place}/tests/{file.name}", function, SECONDS)
        where = f" in `{result.failure.source}`" if result.failure and result.failure.source else ""
        results.append(
            TestResult(
                skill.name, function, result.status == "ok", "" if result.status == "ok" else why_failed(result) + where
            )
        )
    return results


def _test_functions(folder: Path) -> list[tuple[Path, str]]:
    files = sorted(folder.glob("tests/test_*.py"))
    nodes = ((file, node) for file in files for node in parse_module(read_source(file)).body)
    return [
        (file, node.name) for file, node in nodes if isinstance(node, ast.FunctionDef) and node.name.startswith("test")
    ]
