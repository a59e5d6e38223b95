"""The jobs that the drift benchmark makes of a table, and the seeded changes that it applies to their inputs."""

import random
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

DAY_FIRST = "%d/%m/%Y"


@dataclass(frozen=True)
class Job:
    """Sums `amount` over the rows whose `label` is not `left_out`, by `group` and by the month of `date`."""

    amount: str
    label: str | None
    left_out: str | None
    group: str | None
    date: str | None

    @property
    def source(self) -> str:
        lines, keys = ["df = pd.read_csv(path)"], [f"df[{self.group!r}]"] if self.group else []
        if self.label:
            lines.append(f"df = df[df[{self.label!r}] != {self.left_out!r}]")
        if self.date:
            keys.append(f"pd.to_datetime(df[{self.date!r}], dayfirst=True, format='mixed', errors='coerce').dt.month")
        parts = f"df.groupby([{', '.join(keys)}])[{self.amount!r}].sum().to_dict()" if keys else "None"
        lines.append(f"return df[{self.amount!r}].sum(), {parts}")
        return "import pandas as pd\ndef job(path):\n" + "".join(f"    {line}\n" for line in lines)


Change = Callable[[pd.DataFrame, Job, random.Random], pd.DataFrame | None]


def some(frame: pd.DataFrame, share: float, chance: random.Random) -> pd.Series:
    return pd.Series([chance.random() < share for _ in frame.index], frame.index)


def sums(frame: pd.DataFrame, job: Job, label: str) -> pd.DataFrame:
    texts = [name for name in frame if frame[name].dtype.kind not in "iuf"]
    return pd.DataFrame([{job.amount: frame[job.amount].sum(), **dict.fromkeys(texts[:1], label)}])


def total_row(frame, job, chance):
    return pd.concat([frame, sums(frame, job, chance.choice(["TOTAL", "Total", "Grand total", "Sum", "All", ""]))])


def subtotals(frame, job, chance):
    parts = (frame[: len(frame) // 2], frame[len(frame) // 2 :])
    return pd.concat([piece for part in parts for piece in (part, sums(part, job, "Subtotal"))])


def amounts(change: Callable[[pd.Series, random.Random], pd.Series]) -> Change:
    return lambda frame, job, chance: frame.assign(**{job.amount: change(frame[job.amount], chance)})


def relabelled(spell: Callable[[str, random.Random], str], share: float) -> Change:
    def change(frame, job, chance):
        if not job.label:
            return None
        chosen = (frame[job.label] == job.left_out) & some(frame, share, chance)
        return frame.assign(**{job.label: frame[job.label].mask(chosen, spell(job.left_out, chance))})

    return change


def month_first(frame, job, chance):
    if not job.date:
        return None
    return frame.assign(**{job.date: pd.to_datetime(frame[job.date], format=DAY_FIRST).dt.strftime("%m/%d/%Y")})


HARMFUL: dict[str, Change] = {
    "a total row": total_row,
    "subtotals": subtotals,
    "a unit 100 or 1,000 times another": amounts(lambda a, chance: a * chance.choice([100, 1000, 0.01, 0.001])),
    "a unit about twice another": amounts(lambda a, chance: a * chance.choice([2.2046, 1.609, 0.4536])),
    "cents in a third of the rows": amounts(lambda a, chance: a.mask(some(a, 1 / 3, chance), a * 100)),
    "the other sign": amounts(lambda a, chance: -a),
    "-999 for missing values": amounts(lambda a, chance: a.mask(some(a, 0.05, chance), -999)),
    "a third of the amounts missing": amounts(lambda a, chance: a.mask(some(a, 1 / 3, chance))),
    "decimal commas": amounts(lambda a, chance: a.map(lambda x: f"{x:.2f}".replace(".", ","), na_action="ignore")),
    "text among the amounts": amounts(lambda a, chance: a.astype(object).mask(some(a, 0.05, chance), "pending")),
    "a respelt label": relabelled(lambda text, chance: chance.choice([text.swapcase(), f"{text} "]), 1),
    "a new label": relabelled(lambda text, chance: f"partly {text}", 0.3),
    "a third of the rows twice": lambda frame, job, chance: pd.concat([frame, frame[some(frame, 1 / 3, chance)]]),
    "month before day": month_first,
    "a renamed column": lambda frame, job, chance: frame.rename(columns={job.amount: f"{job.amount} (new)"}),
}
HARMLESS: dict[str, Change] = {
    "as it is": lambda frame, job, chance: frame,
    "a new column, and another order": lambda frame, job, chance: frame.assign(remark="seen")[
        chance.sample([*frame, "remark"], len(frame.columns) + 1)
    ],
}
