"""The jobs that the guest does for the host, so that the host never imports or follows anything of the sandbox's.

Each function here calls the function of the same name in `guest/services/`, and no other file names those.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from ..errors import SandboxError
from ..events import ExecutionResult, Finding
from .protocol import Sandbox
from .replies import read_findings

JOB_SECONDS = 120
INSTALL_SECONDS = 900
MAX_SEARCHED_TASK = 20_000


class JobError(SandboxError):
    """A job in the guest raised."""


class SkillReply(TypedDict, total=False):
    """A skill's result as `text` and as a JSON `value`, or else how its `usage` was wrong."""

    text: str
    value: Any
    usage: str


class TestRun(TypedDict):
    """`exit` is None after a timeout."""

    passed: bool
    built: bool
    exit: int | None
    output: str


class PytestOutcome(TypedDict):
    """`passed` is None after a skip."""

    passed: bool | None
    detail: str


class PytestItem(PytestOutcome):
    """`name` includes its class and parameters. `owners` are that class and its bases, or else one empty name."""

    name: str
    function: str
    owners: list[str]


class PytestReply(TypedDict, total=False):
    """A file's `tests`, or else the `problem` that kept them from being collected."""

    tests: list[PytestItem]
    problem: PytestOutcome


class TrialFiles(TypedDict):
    """The digests of the files that a trial `read`, as they were then, and of the text files `written`."""

    read: dict[str, str]
    written: dict[str, str]


async def about_files(sandbox: Sandbox, task: str, also_those_read: bool) -> tuple[Finding, ...]:
    """Findings about the files that the task names and, if asked, about those that actions read last."""
    arguments = {"task": task[:MAX_SEARCHED_TASK], "also_those_read": also_those_read}
    _, findings = await sandbox.run_job("inspection.about_files", arguments, JOB_SECONDS)
    return read_findings(findings or [], sandbox.mask)


async def module_source(sandbox: Sandbox, name: str) -> str:
    return str(await job_value(sandbox, "inspection.module_source", name=name))


async def is_importable(sandbox: Sandbox, name: str) -> bool:
    return bool(await job_value(sandbox, "inspection.is_importable", name=name))


async def packages_of(sandbox: Sandbox, modules: Sequence[str]) -> list[str]:
    """The installed packages that provide these top-level modules."""
    return list(map(str, await job_value(sandbox, "inspection.packages_of", modules=modules)))


async def variables(sandbox: Sandbox) -> dict[str, str]:
    """A short description of each of the kernel's variables."""
    return dict(await job_value(sandbox, "inspection.variables"))


async def skill_folder(sandbox: Sandbox, name: str) -> str | None:
    folder = await job_value(sandbox, "inspection.skill_folder", name=name)
    return str(folder) if folder else None


async def holds_lost_files(sandbox: Sandbox) -> bool:
    """Whether a file that a variable had open at the checkpoint has since lost its name."""
    return bool((await sandbox.run_job("inspection.holds_lost_files", {}, JOB_SECONDS))[1])


async def call_skill(
    sandbox: Sandbox, module: str, function: str, words: Sequence[str], example: str, timeout: float
) -> tuple[ExecutionResult, SkillReply | None]:
    """Call a skill's function with words from a command line."""
    arguments = {"module": module, "function": function, "words": words, "example": example}
    return await sandbox.run_job("skill_calls.call_skill", arguments, timeout)


async def has_program(sandbox: Sandbox, program: str) -> bool:
    return bool(await job_value(sandbox, "programs.has_program", program=program))


async def test_program(
    sandbox: Sandbox,
    *,
    file: str,
    source: str,
    build: Sequence[str],
    start: Sequence[str],
    count: int,
    proof: str,
    seconds: float,
    memory: int,
    timeout: float,
) -> tuple[ExecutionResult, list[TestRun]]:
    """Build a program, and run each of its `count` tests in a fresh process. A test passes by printing `proof`."""
    program = {"file": file, "source": source, "build": build, "start": start}
    tests = {"count": count, "proof": proof, "seconds": seconds, "memory": memory}
    return await sandbox.run_job("programs.test_program", {**program, **tests}, timeout)


async def begin_trial(sandbox: Sandbox, name: str, source: str) -> None:
    """Empty the trial's folder. If there is a `name`, `source` stands in for that module."""
    await job_value(sandbox, "trials.begin_trial", name=name, source=source)


async def copy_folder(
    sandbox: Sandbox,
    source: str,
    mentioned: list[str],
    earlier: Mapping[str, str | None],
    max_bytes: int,
    max_files: int,
) -> None:
    """Copy a folder into the trial's. `earlier` gives some files other contents in base64, or leaves them out."""
    limits = {"max_bytes": max_bytes, "max_files": max_files}
    await job_value(sandbox, "trials.copy_folder", source=source, mentioned=mentioned, earlier=earlier, **limits)


async def place_inputs(sandbox: Sandbox, source: str, wanted: Mapping[str, str], given: Mapping[str, str]) -> list[str]:
    """Put a test's inputs into the trial's folder, and return those that are not to be had."""
    return list(await job_value(sandbox, "trials.place_inputs", source=source, wanted=wanted, given=given))


async def trial_files(sandbox: Sandbox) -> TrialFiles:
    seen = await job_value(sandbox, "trials.trial_files")
    return {"read": dict(seen["read"]), "written": dict(seen["written"])}


async def read_inputs(sandbox: Sandbox, source: str, paths: Sequence[str], max_bytes: int) -> list[str]:
    """The contents of as many of these files as fit the limit, in base64."""
    return list(await job_value(sandbox, "trials.read_inputs", source=source, paths=paths, max_bytes=max_bytes))


async def has_pytest(sandbox: Sandbox) -> bool:
    return bool(await job_value(sandbox, "skill_tests.has_pytest"))


async def lend_pytest(sandbox: Sandbox, archive: str) -> None:
    """Let a sandbox that has no pytest import it from this zip file, which is in base64."""
    await job_value(sandbox, "skill_tests.lend_pytest", archive=archive)


async def run_test_file(
    sandbox: Sandbox, *, folder: str, file: str, packages: Sequence[str], preload: str, seconds: float, timeout: float
) -> tuple[ExecutionResult, PytestReply | None]:
    """Run one file of the skill in `folder`, with the plug-ins of its `packages`. Each test may take `seconds`."""
    arguments = {"folder": folder, "file": file, "packages": packages, "preload": preload, "seconds": seconds}
    return await sandbox.run_job("skill_tests.run_test_file", arguments, timeout)


async def missing_packages(sandbox: Sandbox, requirements: Sequence[str]) -> list[str]:
    """Those of the requirements that the sandbox does not meet."""
    missing = await job_value(sandbox, "requirements.missing_packages", requirements=requirements)
    return [requirement for requirement in requirements if requirement in missing]


async def install_packages(sandbox: Sandbox, requirements: Sequence[str]) -> str:
    """Install them for the working folder. Return what went wrong, if anything did."""
    arguments = {"requirements": requirements, "network": sandbox.spec.network}
    result, complaint = await sandbox.run_job("requirements.install_packages", arguments, INSTALL_SECONDS)
    if result.status != "ok":
        return result.failure.summary if result.failure else result.text
    return sandbox.mask(str(complaint))


async def job_value(sandbox: Sandbox, job: str, /, **arguments: Any) -> Any:
    result, value = await sandbox.run_job(job, arguments, JOB_SECONDS)
    if result.status != "ok":
        raise JobError(result.failure.summary if result.failure else result.text)
    return value
