"""The data sets, solvers and scorers that have a name."""

import difflib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..common.plugins import load_plugin
from ..errors import InputError
from ..programming.datasets import Exercise, HumanEvalDataset, LeetcodeHardDataset, MBPPDataset
from ..run_options import bounded
from ..storage.downloads import local_copy
from ..storage.rows import read_rows
from ..storage.workspace import StrPath
from . import alfworld, scorers, solvers, table_questions
from .denotation import denotation
from .parts import Case, Dataset, Problem, Score, Scorer, Setup, Solver

SOLVERS: dict[str, Solver] = {"code": solvers.with_code, "no-code": solvers.without_code}
SCORERS: dict[str, Scorer] = {
    name: getattr(scorers, name) for name in ("same", "number", "exact", "words", "latex", "judge")
} | {"denotation": denotation}
HUB_NAMES = {
    "openai/openai_humaneval": "humaneval",
    "google-research-datasets/mbpp": "mbpp",
    "openai/gsm8k": "gsm8k",
    "HuggingFaceH4/MATH-500": "math",
    "basicv8vc/SimpleQA": "simpleqa",
    "hotpotqa/hotpot_qa": "hotpotqa",
    "stanfordnlp/wikitablequestions": "wikitablequestions",
    "gaia-benchmark/GAIA": "gaia",
    "m-ric/agents_medium_benchmark_2": "smolagents-medium",
    "m-ric/smol_agents_benchmark": "smolagents-math",
}
_QUESTIONS = ("question", "problem", "task", "prompt", "input")
_ANSWERS = ("true_answer", "final answer", "answer", "expected", "target")

Row = dict[str, Any]
Loader = Callable[[Path | None], tuple[list[Case], Solver, Scorer]]


def load_dataset(
    name: str, path: StrPath | None = None, solver: str | None = None, scorer: str | None = None
) -> Dataset:
    """Load a data set, with its usual solver and scorer unless others are named.

    `name` is a stock name, a hub name, a file of questions and answers, or `package.module:function`.
    """
    name, file = HUB_NAMES.get(name, name), Path(path) if path else None
    if name in STOCK:
        caveat = "Scored on visible tests only." * (name == "leetcode-hard")
        dataset = Dataset(name, *STOCK[name](file), caveat)
    elif Path(name).is_file():
        dataset = Dataset(Path(name).name, *_questions("", scorers.same)(Path(name)))
    elif ":" not in name or not isinstance(dataset := load_plugin(name, "data set", file), Dataset):
        close = "".join(f" Did you mean {match}?" for match in difflib.get_close_matches(name, STOCK, n=1))
        raise InputError(f"{name} is neither a file nor a data set.{close} The stock ones are {', '.join(STOCK)}.")
    if not dataset.cases:
        raise InputError(f"{file or name} holds no task.")
    if twice := [id for id, count in Counter(case.problem.id for case in dataset.cases).items() if count > 1]:
        raise InputError(f"Two tasks of {file or name} have the id {twice[0]}.")
    return replace(
        dataset,
        solver=_part(solver, SOLVERS, "solver") if solver else dataset.solver,
        scorer=_part(scorer, SCORERS, "scorer") if scorer else dataset.scorer,
    )


def _part(name: str, stock: dict[str, Any], noun: str) -> Any:
    if name not in stock and ":" not in name:
        raise InputError(f"There is no {noun} {name!r}. Choose {', '.join(stock)} or package.module:function.")
    return stock.get(name) or load_plugin(name, noun, call=False)


def _functions(read: Callable[[Path | None], Iterable[Exercise]], language: str, visible: bool = False) -> Loader:
    def load(path: Path | None) -> tuple[list[Case], Solver, Scorer]:
        cases = []
        for id, signature, docstring, tests in read(path):
            details = {"signature": signature, "language": language, "tests": tests if visible else None}
            cases.append(Case(Problem(id, docstring, details), tests))
        return cases, solvers.programming, scorers.tests

    return load


def _questions(source: str, scorer: Scorer, only: str = "", **details: Any) -> Loader:
    def load(path: Path | None) -> tuple[list[Case], Solver, Scorer]:
        if not (path or source):
            raise InputError("This data set cannot be downloaded. Give a local copy with path= or --path.")
        file, cases = local_copy(path, source), []
        for number, (line, row) in enumerate(read_rows(file, *_QUESTIONS), 1):
            if not only or row.get("source") == only:
                cases.append(_case(row, str(number), details, file, f"Line {line} of {file}"))
        return cases, solvers.with_code, scorer

    return load


def _case(row: Row, number: str, details: Row, file: Path, place: str) -> Case:
    question, truth = (next((row[name] for name in names if name in row), None) for names in (_QUESTIONS, _ANSWERS))
    if not (isinstance(question, str) and question.strip()) or truth is None or not str(truth).strip():
        raise InputError(f"{place} needs a `question` and an `answer`.")
    bounded(question, f"{place} has a question that")
    id = next((str(row[key]).strip() for key in ("id", "_id", "task_id") if row.get(key) not in (None, "")), number)
    details = {**details, "source": row.get("source")}
    if details.get("paragraphs") == ():
        context = row.get("context")
        try:
            pairs = zip(context["title"], context["sentences"], strict=True) if isinstance(context, dict) else context
            details["paragraphs"] = dict(pairs)  # type: ignore[arg-type]
        except (LookupError, TypeError, ValueError):
            raise InputError(f"{place} needs a `context` of titles and their sentences.") from None
    if name := row.get("file_name"):
        attached = (file.parent / str(name)).resolve()
        if not (attached.is_file() and attached.is_relative_to(file.parent.resolve())) or attached == file.resolve():
            raise InputError(f"{place} names the file {name}, which is not in that folder.")
        details["file"], question = str(attached), f"{question}\n\nThe file is {attached.name}."
    truth = ", ".join(map(str, truth)) if isinstance(truth, list) else str(truth)
    return Case(Problem(id, question.strip(), details), truth.rpartition("#### ")[2].strip())


async def by_source(case: Case, answer: str, setup: Setup) -> Score:
    """The smolagents benchmarks mix questions of several sets."""
    numeric = case.problem.details["source"] in ("GSM8K", "MATH")
    return await (scorers.number if numeric else scorers.exact)(case, answer, setup)


_FREEACT: Row = {"web": True, "second_turn": True}
STOCK: dict[str, Loader] = {
    "humaneval": _functions(lambda path: HumanEvalDataset("python", path), "python"),
    "humaneval-rust": _functions(lambda path: HumanEvalDataset("rust", path), "rust"),
    "humaneval-javascript": _functions(lambda path: HumanEvalDataset("javascript", path), "javascript"),
    "mbpp": _functions(MBPPDataset, "python"),
    "leetcode-hard": _functions(LeetcodeHardDataset, "python", visible=True),
    "gsm8k": _questions("hub:openai/gsm8k:main:test", scorers.number),
    "math": _questions("hub:HuggingFaceH4/MATH-500:default:test", scorers.latex),
    "simpleqa": _questions("hub:basicv8vc/SimpleQA:default:test", scorers.exact, web=True),
    "gaia": _questions("", scorers.exact, web=True),
    "smolagents-medium": _questions("hub:m-ric/agents_medium_benchmark_2:default:train", by_source, **_FREEACT),
    "smolagents-math": _questions("hub:m-ric/smol_agents_benchmark:default:test", by_source, "MATH", **_FREEACT),
    "hotpotqa": _questions("hub:hotpotqa/hotpot_qa:distractor:validation", scorers.words, paragraphs=()),
    "wikitablequestions": lambda path: (table_questions.cases(path), solvers.on_table, denotation),
    "alfworld": lambda path: (alfworld.games(path), alfworld.solve, alfworld.replay),
}
