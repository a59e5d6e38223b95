"""Runs a data set under several arms, and keeps everything in the run's folder."""

import hashlib
import json
import random
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

from ..errors import InputError, ModelError
from ..events import Event, ModelCalled, Notice, OutputChunk, Progress, TextChunk, ThinkingChunk, Usage
from ..sessions.records import encode, plain
from ..storage.jsonlines import Json
from ..storage.runs import run_jobs
from ..storage.workspace import StrPath, several, write_whole
from .cache import CachedModel
from .parts import Case, Dataset, Score, Scorer, Setup, Solver
from .summary import FORMAT, read_settings, summarise

ARMS = {"single": "retry", "retry": "retry", "reflexion": "reflexion", "memory": "reflexion"}
USUAL_ARMS = ("single", "retry", "reflexion")


async def evaluate(
    dataset: Dataset,
    setup: Setup,
    folder: StrPath,
    *,
    arms: Sequence[str] = USUAL_ARMS,
    sample: int | None = None,
    seed: int = 0,
    oracle: bool = False,
    cache: StrPath | None = None,
    concurrency: int = 4,
    scheduler: str | None = None,
) -> Json:
    """Do what `folder` does not hold yet, and return its summary. `cache` is a folder for replies."""
    folder, arms, emit = Path(folder).absolute(), several(arms), setup.on_event or _ignore
    if unknown := set(arms) - set(ARMS):
        raise InputError(f"There is no arm {min(unknown)!r}. Choose from {', '.join(ARMS)}.")
    cases = random.Random(seed).sample(list(dataset.cases), len(dataset.cases))[:sample] if sample else dataset.cases
    settle(folder, _settings(dataset, setup, seed, oracle), [case.problem.id for case in cases], arms)
    if "retry" in arms and getattr(setup.model, "settings", {}).get("temperature") == 0:
        emit(Notice("At temperature 0 a plain retry repeats itself. For a fair baseline, set --temperature."))
    jobs = {}
    for arm in arms:  # Arm by arm, so that a later one finds the first attempt in the cache.
        for case in cases:
            own = replace(
                setup,
                attempts=1 if arm == "single" else setup.attempts,
                strategy=ARMS[arm],
                workspace=folder / "workspace" if arm == "memory" else None,
                on_event=_ignore if scheduler else emit,
            )
            own = with_cache(own, Path(cache).absolute(), f"{seed} {case.problem.id}") if cache else own
            jobs[f"{arm}/{case.problem.id}"] = partial(_do, case, arm, dataset.solver, dataset.scorer, own, oracle)
    await run_jobs(jobs, folder / "results.jsonl", concurrency, scheduler, emit)
    return summarise(folder)


async def _do(case: Case, arm: str, solver: Solver, scorer: Scorer, setup: Setup, oracle: bool) -> Json:
    scores: dict[str, Score] = {}

    async def is_right(answer: str) -> bool:
        scores[answer] = scores.get(answer) or await scorer(case, answer, setup)
        return scores[answer].correct

    result: Json = {"arm": arm, "id": case.problem.id}
    began = time.monotonic()
    try:
        solution = await solver(case.problem, replace(setup, oracle=is_right) if oracle else setup)
        by_attempt = [await is_right(answer) for answer in solution.answers]
        answer = solution.answers[-1]
    except Exception as error:
        return {**result, **fault_of(error)}
    return {
        **result,
        "status": "solved" if by_attempt[-1] else "wrong",
        "answer": answer,
        "explanation": scores[answer].explanation,
        "by_attempt": by_attempt,
        "self_passed": solution.self_passed,
        **account_of(solution.events, began),
    }


def fault_of(error: Exception) -> Json:
    fault = "provider" if isinstance(error, ModelError) else "harness"
    return {"status": "error", "fault": fault, "reason": f"{type(error).__name__}: {error}"}


def account_of(events: Sequence[Event], began: float) -> Json:
    """What a task took, and what happened in it."""
    return {
        "seconds": round(time.monotonic() - began, 1),
        "usage": vars(sum((e.usage for e in events if isinstance(e, ModelCalled)), Usage())),
        "trajectory": [
            encode(e) for e in events if not isinstance(e, TextChunk | ThinkingChunk | OutputChunk | Progress)
        ],
    }


def with_cache(setup: Setup, folder: Path, scope: str) -> Setup:
    reflector, sub = (model and CachedModel(model, folder, scope) for model in (setup.reflector_model, setup.sub_model))
    return replace(setup, model=CachedModel(setup.model, folder, scope), reflector_model=reflector, sub_model=sub)


def _settings(dataset: Dataset, setup: Setup, seed: int, oracle: bool) -> Json:
    """All that a result depends on. A file counts by its content, since it may move."""
    digest = hashlib.sha256()
    for case in dataset.cases:
        details = dict(case.problem.details)
        for key in details.keys() & {"file", "game"}:
            digest.update(Path(details.pop(key)).read_bytes())
        digest.update(json.dumps(plain([case.problem.id, case.problem.question, details, case.truth])).encode())
    return {
        "dataset": dataset.name,
        "data_hash": digest.hexdigest()[:16],
        "caveat": dataset.caveat,
        "solver": getattr(dataset.solver, "__name__", type(dataset.solver).__name__),
        "scorer": getattr(dataset.scorer, "__name__", type(dataset.scorer).__name__),
        **settings_of(setup),
        "seed": seed,
        "oracle": oracle,
    }


def settings_of(setup: Setup) -> Json:
    return {
        "model": setup.model.info.name,
        "actions": setup.model.info.actions,
        "small": setup.model.info.small,
        "reflector_model": (setup.reflector_model or setup.model).info.name,
        "user_rules": setup.user_rules or None,  # As it reads in a run that is older than this setting.
        **({"sub_model": setup.sub_model.info.name} if setup.sub_model else {}),
        **getattr(setup.model, "settings", {}),
        **{key: getattr(setup, key) for key in ("attempts", "max_steps", "step_timeout", "network")},
    }


def settle(folder: Path, settings: Json, ids: list[str], arms: Sequence[str]) -> None:
    """A run may grow by tasks and arms, but is never continued under other settings."""
    old = read_settings(folder) if (folder / "run.json").exists() else {**settings, "tasks": [], "arms": []}
    compared = [key for key in (*settings, *old) if key not in ("format", "version", "tasks", "arms")]
    if key := next((key for key in compared if old.get(key) != settings.get(key)), None):
        raise InputError(
            f"{folder} holds a run whose {key} is {old.get(key)}, not {settings.get(key)}. Name another with --output."
        )
    grown = {"tasks": list(dict.fromkeys([*old["tasks"], *ids])), "arms": list(dict.fromkeys([*old["arms"], *arms]))}
    try:
        whole = {"format": FORMAT, "version": version("freeact-reflexion"), **settings, **grown}
        write_whole(folder / "run.json", json.dumps(whole, indent=1) + "\n")
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror}. Name another with --output.") from error


def _ignore(event: Event) -> None:
    pass
