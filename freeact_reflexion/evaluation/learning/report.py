"""Writes the figures of both parts as Markdown, beside the targets."""

from ...common.text import paragraphs
from ...storage.jsonlines import Json
from ..report import markdown_table
from . import plan

_COLUMNS = {"no-memory": "No memory", "told": "Told each time", "corrected": "Corrected once"}


def as_markdown(summary: Json) -> str:
    questions, jobs = summary["questions"], summary["jobs"]
    targets = [*(_question_targets(questions) if questions else ()), *(_job_targets(jobs) if jobs else ())]
    return paragraphs(
        questions and _questions(questions),
        jobs and _jobs(jobs),
        markdown_table([["Target", "Result"], *targets]) if targets else "",
    )


def _heading(title: str, part: Json) -> str:
    settings, faults = part["settings"], sum(part["faults"].values())
    about = f"{settings['model']} on {settings['dataset']}, with {settings['max_steps']} actions an attempt."
    if faults or part["not_run"]:
        about += f" INCOMPLETE: {faults} met a fault and {part['not_run']} were not run. Give the command again."
    return f"## {title}\n\n{about}"


def _questions(figures: Json) -> str:
    rows = [["Right", _share(figures)], *([name, cell] for name, cell in _spending(figures).items())]
    return paragraphs(_heading("Real tables", figures), markdown_table([["Measure", "Result"], *rows]))


def _jobs(jobs: Json) -> str:
    arms = {title: _cells(jobs["arms"][arm]) | _spending(jobs["arms"][arm]) for arm, title in _COLUMNS.items()}
    arms["`skills run`"] = _cells(jobs["skills_run"])
    rows = [[measure, *(cells.get(measure, "-") for cells in arms.values())] for measure in arms["No memory"]]
    first = jobs["teaching"]
    teaching = (
        f"Of {first['scored']} first instances, {first['solved']} were right after the correction, "
        f"{first['rules_kept']} left a rule and {first['skills_saved']} a skill. They took {first['tokens']:,} tokens, "
        "which the table leaves out."
    )
    return paragraphs(_heading("Recurring jobs", jobs), markdown_table([["Later instances", *arms], *rows]), teaching)


def _cells(arm: Json) -> dict[str, str]:
    usual, drifted = arm["without_drift"], arm["with_drift"]
    return {
        "Right at the first attempt": _share(arm),
        "Wrong with a warning, or no answer": str(usual["warned"] + usual["no_answer"]),
        "Wrong with no warning": str(usual["silent"]),
        "With drift: right": f"{drifted['right']} of {sum(drifted.values())}",
        "With drift: warned, or no answer": str(drifted["warned"] + drifted["no_answer"]),
        "With drift: wrong with no warning": str(drifted["silent"]),
    }


def _share(figures: Json) -> str:
    solved, count = figures["solved"], figures["scored"]
    return (
        f"{solved} of {count}, {solved / count:.0%} " + "({:.0%} to {:.0%})".format(*figures["interval"])
        if count
        else "-"
    )


def _spending(figures: Json) -> dict[str, str]:
    solved, count, cost = figures["solved"], figures["scored"], figures["cost"]
    return {
        "Tokens per task": f"{figures['tokens'] / count:,.0f}" if count else "-",
        "Tokens per solved": f"{figures['tokens'] / solved:,.0f}" if solved else "-",
        "Seconds per solved": f"{figures['seconds'] / solved:,.0f}" if solved else "-",
        "Cost per solved": "-" if not solved else "unknown" if cost is None else f"${cost / solved:.4f}",
    }


def _question_targets(figures: Json) -> list[list[str]]:
    return [
        [f"{plan.TARGET_QUESTIONS_RIGHT:.0%} of the questions right", _at_least(figures, plan.TARGET_QUESTIONS_RIGHT)]
    ]


def _job_targets(jobs: Json) -> list[list[str]]:
    corrected, without_model = jobs["arms"]["corrected"], jobs["skills_run"]
    in_turns, alone = corrected["silent_from_verified_skill"], without_model["silent_from_verified_skill"]
    silent = _judged(not in_turns + alone, f"{in_turns} in a turn, {alone} with `skills run`")
    return [
        [
            f"Corrected, {plan.TARGET_JOBS_RIGHT:.0%} right at the first attempt",
            _at_least(corrected, plan.TARGET_JOBS_RIGHT),
        ],
        [
            f"At most {plan.TARGET_TOKENS} of no memory's tokens per solved",
            _tokens(corrected, jobs["arms"]["no-memory"]),
        ],
        [
            "No silent wrong answer from a verified skill",
            silent if jobs["teaching"]["skills_saved"] else "No skill was saved",
        ],
    ]


def _at_least(figures: Json, target: float) -> str:
    if not figures["scored"]:
        return "Not measured"
    share = figures["solved"] / figures["scored"]
    return _judged(share >= target, f"{share:.0%}")


def _tokens(ours: Json, theirs: Json) -> str:
    if not (ours["solved"] and theirs["solved"] and theirs["tokens"]):
        return "No ratio, since an arm solved nothing"
    ratio = (ours["tokens"] / ours["solved"]) / (theirs["tokens"] / theirs["solved"])
    return _judged(ratio <= plan.TARGET_TOKENS, f"{ratio:.2f}")


def _judged(met: bool, figure: str) -> str:
    return f"{'Met' if met else 'Missed'}: {figure}"
