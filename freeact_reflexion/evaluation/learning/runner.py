"""Gathers the public data, and runs both parts. Each part has a run's folder of its own, and resumes."""

import csv
import hashlib
import io
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ...errors import InputError
from ...storage.downloads import local_copy
from ...storage.jsonlines import Json
from ...storage.rows import read_text
from ...storage.runs import run_jobs
from ..benchmarks import load_dataset
from ..parts import Dataset, Setup
from ..runner import evaluate, fault_of, settings_of, settle, with_cache
from . import families, plan
from .family import Family, Instance
from .user import ARMS, User

QUESTIONS_FOLDER = "questions"
JOBS_FOLDER = "jobs"


@dataclass(frozen=True)
class Material:
    """`questions` holds all of one half, and the run draws `sample` of them."""

    half: plan.Half
    questions: Dataset | None
    sample: int
    jobs: Mapping[Family, Sequence[Instance]]


def gather(half: plan.Half, sample: int, family_names: Sequence[str] | None, path: str | None) -> Material:
    """With no `family_names`, all families of the half."""
    known = {family.name: family for family in (families.TUNING if half == "tuning" else families.REPORTED)}
    if unknown := set(family_names or ()) - set(known):
        raise InputError(f"The {half} half has no family {min(unknown)!r}. Choose from {', '.join(known)}.")
    chosen = [family for name, family in known.items() if family_names is None or name in family_names]
    questions = _questions(half, path) if sample else None
    drawn = min(sample, len(questions.cases)) if questions else 0
    return Material(half, questions, drawn, {family: _instances(family) for family in chosen})


def _questions(half: plan.Half, path: str | None) -> Dataset:
    whole = load_dataset("wikitablequestions", path)
    if not (cases := [case for case in whole.cases if plan.half_of(case.problem.details["table"]) == half]):
        raise InputError(f"{path} has no table of the {half} half.")
    return replace(whole, name=f"{whole.name}, {half} half", cases=cases)


def _instances(family: Family) -> Sequence[Instance]:
    copy = local_copy(None, family.table, advice="FREEACT_DATA_MIRROR can name a server that has a copy.")
    try:
        return family.instances(list(csv.DictReader(io.StringIO(read_text(copy)))))
    except (LookupError, ValueError, TypeError, ArithmeticError, csv.Error) as error:
        raise InputError(f"{copy} is not the table {family.table}. Delete it, and try again.") from error


async def run(material: Material, setup: Setup, folder: Path, cache: Path | None, concurrency: int) -> None:
    setup = replace(setup, attempts=1, step_timeout=plan.STEP_SECONDS)
    if material.questions:
        await evaluate(
            material.questions,
            replace(setup, max_steps=plan.ACTIONS_FOR_A_QUESTION),
            folder / QUESTIONS_FOLDER,
            arms=["single"],
            sample=material.sample,
            seed=plan.SEED,
            cache=cache,
            concurrency=concurrency,
        )
    if material.jobs:
        setup = replace(setup, max_steps=plan.ACTIONS_FOR_A_JOB)
        await _run_families(material, setup, folder / JOBS_FOLDER, cache, concurrency)


async def _run_families(material: Material, setup: Setup, folder: Path, cache: Path | None, concurrency: int) -> None:
    settings = {"dataset": f"recurring jobs, {material.half} half", **settings_of(setup)}
    settle(folder, settings, [family.name for family in material.jobs], ARMS)
    jobs = {}
    for arm in ARMS:
        for family, instances in material.jobs.items():
            key = f"{arm}/{family.name}"
            own = with_cache(setup, cache, key) if cache else setup
            jobs[key] = partial(_play, family, instances, arm, own)
    await run_jobs(jobs, folder / "results.jsonl", concurrency, None, setup.on_event or (lambda event: None))


async def _play(family: Family, instances: Sequence[Instance], arm: str, setup: Setup) -> Json:
    """A family is one job, since each of its instances builds on what the earlier ones left."""
    digest = hashlib.sha256(repr((family.correction, instances)).encode()).hexdigest()[:16]
    result: Json = {"arm": arm, "id": family.name, "data_hash": digest}
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            played = await User(family.correction, instances, setup, Path(folder)).play(arm)
    except Exception as error:
        return {**result, **fault_of(error)}
    return {**result, "status": "done", **played}
