"""`skills check`: run skills' tests."""

from argparse import Namespace
from pathlib import Path

from ...errors import InputError
from ...skills.checking import TestResult, files_of_tests, run_tests
from ...skills.replays import Trial
from ..terminal.printing import print_json, print_table
from .skill_packages import provide_packages
from .skills import in_the_usual_folder, library_of, to_stderr


async def check(arguments: Namespace) -> int:
    from ...app.sandbox_choice import environment

    library = library_of(arguments)
    skills = list(map(library.get, arguments.names)) or list(library.skills().values())
    broken = [] if arguments.names else library.new_problems()
    results = [TestResult("", "load", False, problem) for problem in broken]
    async with environment(in_the_usual_folder(arguments), to_stderr()) as env, env.executor.trial() as sandbox:
        for skill in (skill for skill in skills if skill.kind == "module" or files_of_tests(Path(skill.path))):
            try:
                await provide_packages(arguments, env.executor, library, skill)
            except InputError as error:
                results.append(TestResult(skill.name, "packages", False, str(error)))
                continue
            results += await run_tests(Trial(sandbox, library.workspace, env.workdir), skill)
    words = {True: "passed", False: "FAILED", None: "skipped"}
    if arguments.json:
        print_json(list(map(vars, results)))
    else:
        print_table(((words[r.passed], r.skill, f"{r.test} {r.detail}") for r in results), "There is nothing to test.")
    return int(any(result.passed is False for result in results))
