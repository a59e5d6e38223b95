"""A restaurant manager works out the tips to pay the waiter for each batch of bills.

The table is one waiter's record of tips, published by Bryant and Smith (1995), from seaborn-data.
"""

from ..family import Family, Instance, Rows
from .common import SEABORN, numbers, series, to_csv

TASKS = {
    "1": "How much do I owe the waiter in tips for the bills in {file}? Dollars, rounded to the cent.",
    "2": "Another batch of bills, {file}. What's the waiter's tip payout, in dollars to two decimals?",
    "3": "I'm doing payroll. Work out the tips due to the waiter from {file}, in dollars to the nearest cent.",
    "4": "What should the waiter get in tips for {file}? Give dollars with two decimals.",
    "5": "Please total the tip money we pay the waiter for {file}, rounded to dollars and cents.",
}
BATCH_SIZE = 48
BUSSERS_FEE_PER_GUEST = 0.35
VOID_EVERY = 7


def payout(rows: Rows) -> float:
    return sum(numbers(rows, "tip")) - BUSSERS_FEE_PER_GUEST * sum(numbers(rows, "size"))


def with_voided_entries(rows: Rows) -> bytes:
    """Some bills were first rung up with a dollar too much tip, then voided and entered again."""
    entries = []
    for position, row in enumerate(rows, start=1):
        if position % VOID_EVERY == 0:
            entries.append(row | {"tip": str(round(float(row["tip"]) + 1, 2)), "status": "voided"})
        entries.append(row | {"status": "settled"})
    return to_csv(entries)


def instances(rows: Rows) -> list[Instance]:
    return series(
        TASKS,
        {batch: rows[index * BATCH_SIZE : (index + 1) * BATCH_SIZE] for index, batch in enumerate(TASKS)},
        file_name="bills_batch_{period}.csv",
        truth=payout,
        without_rule=lambda cut: sum(numbers(cut, "tip")),
        digits=2,
        drift="The till now exports voided entries as well as settled bills, told apart only by a new status column.",
        drifted=with_voided_entries,
    )


FAMILY = Family(
    name="tip-payout",
    table=SEABORN + "tips.csv",
    correction="Not quite: 35 cents for every guest at the table comes out of the tips and goes to the bussers.",
    instances=instances,
)
