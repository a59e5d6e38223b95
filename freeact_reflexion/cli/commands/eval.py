"""`eval`: run, report and validate."""

import re
from argparse import Namespace
from pathlib import Path

from rich.console import Console

from ...app.launch import import_from_here
from ...app.model_choice import choose_models
from ...common.text import one_line
from ...errors import InputError
from ...evaluation import Setup, evaluate, load_dataset, summarise
from ...evaluation.learning.summary import holds_a_run
from ...evaluation.regrading import regrade
from ...evaluation.report import as_table, write_csv, write_plot
from ...evaluation.runner import USUAL_ARMS
from ...storage import trust
from ...storage.workspace import Workspace
from ..terminal.printing import print_json, say
from ..terminal.render import Renderer, without_repeats
from ..terminal.screen import Screen
from . import eval_learning


async def run(a: Namespace) -> int:
    for name in filter(None, (a.dataset, a.solver, a.scorer)):
        import_from_here(name, a)
    workspace, renderer = Workspace.at(a.workspace_path), Renderer(Screen(Console(stderr=True)))
    show = without_repeats(renderer)
    models = choose_models(a, show)
    dataset = load_dataset(a.dataset, a.path, a.solver, a.scorer)
    folder = trust.resolve(Path(a.output or workspace.evaluations / re.sub(r"[^\w.-]", "-", dataset.name)))
    limits = {key: getattr(a, key) for key in ("sandbox", "ipybox_tag", "network", "max_steps", "step_timeout")}
    setup = Setup(
        models.actor,
        models.reflector,
        a.attempts or 3,
        on_event=show,
        user_rules=a.user_rules,
        sub_model=models.sub,
        **limits,
    )
    with renderer.screen.in_use():
        if not a.scheduler:
            await models.prepare()
        summary = await evaluate(
            dataset,
            setup,
            folder,
            arms=a.arms.replace(",", " ").split() if a.arms else USUAL_ARMS,
            sample=a.sample,
            seed=a.seed,
            oracle=a.oracle,
            cache=None if a.no_cache else workspace.cache / "replies",
            concurrency=a.concurrency or (1 if models.actor.info.name.startswith("local/") else 4),
            scheduler=a.scheduler,
        )
    print_json(summary) if a.json else say(as_table(summary))
    renderer.screen.quiet(f"The run is in {folder}.")
    return 3 if any(arm["faults"] for arm in summary["arms"].values()) else 0


def report(a: Namespace) -> None:
    evaluations = Workspace.at(a.workspace_path).evaluations
    marks = [*evaluations.glob("*/run.json"), *evaluations.glob("*/report.md")]
    runs = sorted(marks, key=lambda path: path.stat().st_mtime_ns)
    if not (a.folder or runs):
        raise InputError(f"There is no run in {evaluations}. Name a run's folder, or start one with `eval run`.")
    folder = trust.resolve(Path(a.folder or runs[-1].parent))
    if holds_a_run(folder):
        eval_learning.report(folder, a.json)
        return
    summary = summarise(folder)
    try:
        write_plot(summary, trust.resolve(folder / "report.png"))
        write_csv(folder, trust.resolve(folder / "report.csv"))
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror}.") from error
    print_json(summary) if a.json else say(f"{as_table(summary)}\n\nWrote report.png and report.csv in {folder}.")


async def validate(a: Namespace) -> None:
    with Screen(Console(stderr=True)).in_use() as screen:
        found = await regrade(Path(a.file), Renderer(screen), sandbox=a.sandbox, ipybox_tag=a.ipybox_tag)
    if a.json:
        print_json(found)
        return
    claim = "" if found["claimed"] is None else f" The file claims {found['claimed']}."
    say(f"{found['passed']} of {found['total']} pass, graded on their {' or '.join(found['graded'])}.{claim}")
    for row in found["wrong"]:
        why = "logged as failed, but passes" if row["passed"] else f"fails: {one_line(row['message'])}"
        say(f"{row['id']}: {why}")
