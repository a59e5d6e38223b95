"""Estimates what a run will cost, before it starts."""

from pathlib import Path

from ...events import Usage
from ...models import prices
from ...models.base import ModelInfo
from ..summary import results_of
from .runner import JOBS_FOLDER, QUESTIONS_FOLDER, Material
from .user import ARMS

# A capable model's requests average 1,500 tokens in benchmarks/tokens.py. A wide table's description adds to that.
# Nothing is taken off for a provider's cache, and thinking can add several times the output.
USUAL_CALL = Usage(input_tokens=2_000, output_tokens=400)
CALLS_FOR_A_TASK = 3
# Two turns, a critique, the judgement of a rule and the rewriting as a skill.
CALLS_FOR_TEACHING = 2 * CALLS_FOR_A_TASK + 3


def calls_left(material: Material, folder: Path) -> int:
    """What `folder` holds already is not done again."""
    questions, jobs = (
        {result["key"] for result in results_of(folder / part) if result["status"] != "error"}
        for part in (QUESTIONS_FOLDER, JOBS_FOLDER)
    )
    calls = max(0, material.sample - len(questions)) * CALLS_FOR_A_TASK
    for family, instances in material.jobs.items():
        for arm in (arm for arm in ARMS if f"{arm}/{family.name}" not in jobs):
            calls += (len(instances) - 1) * CALLS_FOR_A_TASK + CALLS_FOR_TEACHING * (arm == "corrected")
    return calls


def likely_cost(calls: int, model: ModelInfo) -> float | None:
    """In US dollars, or None if the model's price is not known. One call is priced, since a long one may cost more."""
    each = prices.priced(model, USUAL_CALL).cost
    return None if each is None else each * calls


def describe(calls: int, model: ModelInfo) -> str:
    cost, tokens = likely_cost(calls, model), calls * (USUAL_CALL.input_tokens + USUAL_CALL.output_tokens)
    amount = f"This will take about {calls:,} calls of {model.name}"
    if cost == 0:
        return f"{amount}, which cost nothing. On a CPU they take hours. If you stop it, the same command goes on."
    amount += f" and {tokens:,} tokens"
    if cost is None:
        return f"{amount}. Its price is not known. Give it with --price to see the cost."
    return (
        f"{amount}, and is likely to cost about ${cost:,.2f}. A model that thinks at length can cost a few times that."
    )
