"""`eval learning`: questions about real tables, and recurring jobs after one correction, on any model."""

import re
from argparse import Namespace
from pathlib import Path

from rich.console import Console

from ...app.model_choice import choose_models
from ...errors import InputError
from ...evaluation import Setup
from ...evaluation.learning import cost, plan, runner
from ...evaluation.learning.report import as_markdown
from ...evaluation.learning.summary import summarise_learning
from ...storage import trust
from ...storage.jsonlines import Json
from ...storage.workspace import Workspace, write_whole
from ..terminal.printing import print_json, say
from ..terminal.render import Renderer, without_repeats
from ..terminal.screen import Screen
from ..terminal.yes_or_no import agrees, can_ask, tell


async def run(a: Namespace) -> int:
    workspace, renderer = Workspace.at(a.workspace_path), Renderer(Screen(Console(stderr=True)))
    show = without_repeats(renderer)
    models = choose_models(a, show)
    model, material = models.actor.info, _material(a)
    name = re.sub(r"[^\w.-]", "-", f"learning-{a.half}-{model.name}")
    folder = trust.resolve(Path(a.output or workspace.evaluations / name)).absolute()
    calls = cost.calls_left(material, folder)
    (say if a.estimate else tell)(cost.describe(calls, model))
    if a.estimate:
        return 0
    if calls and cost.likely_cost(calls, model) != 0 and can_ask() and not agrees("Go on?"):
        return 1
    setup = Setup(
        models.actor, models.reflector, sandbox=a.sandbox, ipybox_tag=a.ipybox_tag, on_event=show, sub_model=models.sub
    )
    concurrency = a.concurrency or (1 if model.name.startswith("local/") else 4)
    with renderer.screen.in_use():
        if calls:
            await models.prepare()
        await runner.run(material, setup, folder, None if a.no_cache else workspace.cache / "replies", concurrency)
    summary = report(folder, a.json)
    return 3 if any(part and part["faults"] for part in summary.values()) else 0


def _material(a: Namespace) -> runner.Material:
    if (a.only == "questions" and a.families) or (a.only == "jobs" and (a.sample or a.path)):
        raise InputError("--sample and --path are for the questions, and --families for the jobs. Leave out --only.")
    sample = 0 if a.only == "jobs" else a.sample or plan.QUESTIONS[a.half]
    names = a.families.lower().replace(",", " ").split() if a.families else None
    return runner.gather(a.half, sample, [] if a.only == "questions" else names, a.path)


def report(folder: Path, as_json: bool) -> Json:
    summary = summarise_learning(folder)
    text = as_markdown(summary)
    try:
        write_whole(trust.resolve(folder / "report.md"), text + "\n")
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror}.") from error
    print_json(summary) if as_json else say(text)
    tell(f"Wrote report.md in {folder}.")
    return summary
