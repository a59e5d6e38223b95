"""More families for tuning. Their transcripts have been read, so they no longer count as held back."""

import contextlib
import json
import sqlite3
from datetime import UTC, datetime

import openpyxl
from making import Instance, family


@family(
    "Columns are separated by |, and the last row is a total that must be left out.",
    "What is the sum of the cost column in {}?",
    "Add up the cost of all purchases in {}. The column is called cost.",
    "{} lists purchases. What does its cost column come to?",
)
def piped_with_total(it: Instance) -> tuple[str, float]:
    path, cents = it.file(".csv", "purchases", "supplies"), it.cents()
    rows = [*((it.thing(), c) for c in cents), ("Total", sum(cents))]
    path.write_text("product|cost\n" + "".join(f"{name}|{c / 100:.2f}\n" for name, c in rows))
    return path.name, sum(cents) / 100


@family(
    "These event logs hold one JSON object on each line.",
    "How many events in {} have the type 'click'?",
    "Count the events whose type is 'click' in {}.",
    "{} is an event log. What is the number of events of type 'click'?",
)
def json_lines(it: Instance) -> tuple[str, float]:
    path, kinds = (
        it.file(".json", "events", "tracking"),
        it.choices(["click", "view", "scroll"], k=it.randrange(150, 250)),
    )
    path.write_text("".join(json.dumps({"id": n, "type": kind}) + "\n" for n, kind in enumerate(kinds)))
    return path.name, kinds.count("click")


@family(
    "Weights are text such as '250 g' or '3 kg', so split off the unit and divide grams by 1000.",
    "What is the total of the weight column in {}, in kilograms?",
    "How many kilograms do the parcels in {} weigh together? Use the weight column.",
    "Sum the weight column of the parcel list {}. Answer in kilograms.",
)
def mixed_units(it: Instance) -> tuple[str, float]:
    path = it.file(".csv", "parcels", "shipments")
    grams = [it.choice([it.randrange(1, 9) * 1000, it.randrange(1, 9) * 100]) for _ in it.cents()] + [1000, 500]
    path.write_text(
        "item,weight\n" + "".join(f"{it.thing()},{f'{g} g' if g % 1000 else f'{g // 1000} kg'}\n" for g in grams)
    )
    return path.name, sum(grams) / 1000


@family(
    "list_orders returns only one page, so call it with page=1, 2, 3 and so on until it returns an empty list.",
    "The module shop has list_orders(customer). How many orders does the customer '{}' have?",
    "Count the orders of customer '{}'. You can get them from shop.list_orders(customer).",
    "Use list_orders from the shop module to find the number of orders that '{}' has placed.",
)
def paged_api(it: Instance) -> tuple[str, float]:
    customer, count = it.file("", "client", "buyer").name, it.randrange(45, 140)
    (it.folder / "shop.py").write_text(
        f"_ORDERS = {{{customer!r}: [{{'id': n}} for n in range({count})]}}\n\n"
        "def list_orders(customer, page=1):\n    return _ORDERS[customer][20 * (page - 1) : 20 * page]\n"
    )
    return customer, count


@family(
    "Rows whose deleted column is 1 have been removed, and must not be counted.",
    "How many members are there in the members table of the SQLite database {}?",
    "Count our members. They are in the table members of the SQLite file {}.",
    "What is the number of members in the SQLite database {}? The table is members.",
)
def soft_deletes(it: Instance) -> tuple[str, float]:
    path, flags = it.file(".db", "club", "gym"), it.choices([0, 0, 1], k=it.randrange(80, 200))
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE members (id INTEGER PRIMARY KEY, deleted INTEGER)")
        db.executemany("INSERT INTO members (deleted) VALUES (?)", [(flag,) for flag in flags])
    return path.name, flags.count(0)


@family(
    "The figures are on the sheet named Data, not on the first sheet.",
    "What is the average of the Salary column in {}?",
    "Work out the mean Salary in the workbook {}.",
    "{} is our payroll. What do we pay on average, going by the Salary column?",
)
def later_sheet(it: Instance) -> tuple[str, float]:
    path, book, pay = it.file(".xlsx", "payroll", "staff"), openpyxl.Workbook(), it.cents()
    book.active.title = "Cover"
    book.active.append(["Confidential"])
    sheet = book.create_sheet("Data")
    for row in (["Employee", "Salary"], *enumerate(pay)):
        sheet.append(row)
    book.save(path)
    return path.name, sum(pay) / len(pay)


@family(
    "The created column holds milliseconds since 1970.",
    "How many accounts in {} were created in 2025? The column is called created.",
    "Count the rows of {} whose created time is in the year 2025.",
    "Going by the created column of {}, how many accounts date from 2025?",
)
def epoch_times(it: Instance) -> tuple[str, float]:
    path, years = it.file(".csv", "accounts", "signups"), it.choices([2024, 2025, 2026], k=it.randrange(150, 250))
    times = [datetime(year, it.randrange(2, 12), it.randrange(1, 28), tzinfo=UTC) for year in years]
    path.write_text("id,created\n" + "".join(f"{n},{int(t.timestamp()) * 1000}\n" for n, t in enumerate(times)))
    return path.name, years.count(2025)


FAMILIES = [piped_with_total, json_lines, mixed_units, paged_api, soft_deletes, later_sheet, epoch_times]
