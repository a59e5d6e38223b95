"""A run's report: a Markdown table, a plot, and a CSV of every result."""

import csv
from pathlib import Path

from ..storage.jsonlines import Json
from .summary import results_of

_COLUMNS = "Arm|Solved|95% interval|By attempt|Tokens per solved|Cost per solved|Self-passed but wrong|Faults"


def title(settings: Json) -> str:
    labels = [settings["caveat"], "ORACLE MODE: the true answers steered the retries." * settings["oracle"]]
    temperature = "default" if settings.get("temperature") is None else settings["temperature"]
    attempts = "one attempt" if settings["arms"] == ["single"] else f"up to {settings['attempts']} attempts"
    about = f"{settings['model']} at temperature {temperature}, {attempts}."
    return "\n".join(filter(None, [f"{settings['dataset']}, {settings['tasks']} tasks", about, *labels]))


def markdown_table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in ruled)


def as_table(summary: Json) -> str:
    rows = [_COLUMNS.split("|"), *(_cells(arm, figures) for arm, figures in summary["arms"].items())]
    differences = [f"- {d['arm']} against {d['against']}: {difference(d)}" for d in summary["differences"]]
    return "\n".join([title(summary["settings"]), "", markdown_table(rows), "", *differences]).rstrip()


def difference(pair: Json) -> str:
    points = "{:+.1f} points ({:+.1f} to {:+.1f})".format(*(100 * x for x in (pair["difference"], *pair["interval"])))
    return f"{points}; won {pair['won']} and lost {pair['lost']} of {pair['tasks']}"


def _cells(arm: str, f: Json) -> list[str]:
    faults = {**f["faults"], "not run": f["not_run"]}
    return [
        arm,
        f"{f['solved']}/{f['scored']} {f['accuracy']:.1%}" if f["scored"] else "-",
        "{:.0%} to {:.0%}".format(*f["interval"]),
        " ".join(f"{share:.0%}" for share in f["by_attempt"]),
        f"{f['tokens_per_solved']:,.0f}" if f["solved"] else "-",
        "-" if not f["solved"] else "unknown" if f["cost_per_solved"] is None else f"${f['cost_per_solved']:.4f}",
        f"{f['self_passed_but_wrong']}/{f['self_passed']}" if f["self_passed"] else "-",
        ", ".join(f"{count} {kind}" for kind, count in faults.items() if count) or "0",
    ]


def write_plot(summary: Json, path: Path) -> None:
    from matplotlib.figure import Figure

    arms = {arm: figures for arm, figures in summary["arms"].items() if figures["scored"]}
    figure = Figure(figsize=(9, 4), layout="constrained")
    bars, lines = figure.subplots(1, 2, sharey=True)
    for (arm, f), marker in zip(arms.items(), "osD^v<>", strict=False):
        errors = [[100 * abs(f["accuracy"] - bound)] for bound in f["interval"]]
        bars.bar(arm, 100 * f["accuracy"], yerr=errors, capsize=4)
        lines.plot(range(1, len(f["by_attempt"]) + 1), [100 * x for x in f["by_attempt"]], marker=marker, label=arm)
    bars.set(ylim=(0, 102), ylabel="Solved, % (95% interval)")
    lines.set(xlabel="Attempts allowed", xticks=range(1, summary["settings"]["attempts"] + 1))
    if arms:
        lines.legend()
    figure.suptitle(title(summary["settings"]), fontsize=10, parse_math=False)
    figure.savefig(path, dpi=100)


def write_csv(folder: Path, path: Path) -> None:
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["arm", "id", "status", "attempts", "input_tokens", "output_tokens", "answer", "explanation"])
        for r in results_of(folder):
            tokens = (r.get("usage", {}).get(key, 0) for key in ("input_tokens", "output_tokens"))
            texts = map(_as_text, [r.get("answer", ""), r.get("explanation") or r.get("reason", "")])
            writer.writerow([r["arm"], _as_text(r["id"]), r["status"], len(r.get("by_attempt", ())), *tokens, *texts])


def _as_text(cell: str) -> str:
    """A spreadsheet would run =1+1, and turn 007 into a number and "May 1" into a date."""
    return f"'{cell[:30_000]}" if cell else ""
