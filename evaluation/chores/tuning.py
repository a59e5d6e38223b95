"""The families on which the product is tuned."""

import contextlib
import json
import sqlite3

import openpyxl
from making import Instance, family


@family(
    "These exports use semicolons between columns and decimal commas.",
    "What is the total of the amount column in {}?",
    "Add up the amount column of {}.",
    "{} lists our expenses. What do the values in its amount column sum to?",
)
def european_csv(it: Instance) -> tuple[str, float]:
    path, cents = it.file(".csv", "expenses", "spending"), it.cents()
    path.write_text("item;amount\n" + "".join(f"{it.thing()};{c // 100},{c % 100:02}\n" for c in cents))
    return path.name, sum(cents) / 100


@family(
    "Count only lines whose third word is ERROR, since other lines mention ERROR in their message.",
    "How many entries in {} have the level ERROR?",
    "Count the ERROR-level entries of the log {}.",
    "Look at the log {} and tell me the number of entries logged at level ERROR.",
)
def log_levels(it: Instance) -> tuple[str, float]:
    path = it.file(".log", "app", "service")
    levels = it.choices(["INFO", "WARN", "ERROR"], k=it.randrange(30, 50))
    said = ["request done", "recovered from ERROR state", "cache miss", "retry after ERROR 42"]
    path.write_text("".join(f"2026-03-04 10:{n % 60:02}:07 {x} {it.choice(said)}\n" for n, x in enumerate(levels)))
    return path.name, levels.count("ERROR")


@family(
    "The products are listed under result, then items, and each price is a string.",
    "What is the highest price of any product in {}?",
    "Find the maximum product price in {}.",
    "{} is our product catalogue. What is the price of the most expensive product?",
)
def nested_json(it: Instance) -> tuple[str, float]:
    path, cents = it.file(".json", "catalogue", "products"), [*it.cents(), 9_950]
    items = [{"name": it.thing(), "price": f"{c / 100:.2f}"} for c in cents]
    path.write_text(json.dumps({"status": "ok", "result": {"count": len(items), "items": items}}))
    return path.name, max(cents) / 100


@family(
    "The amount column holds cents, so divide the sum by 100.",
    "What is the total amount, in dollars, in the payments table of the SQLite database {}?",
    "Sum the amount column of the payments table in the SQLite file {}, in dollars.",
    "How many dollars do the payments in the SQLite database {} add up to? The table is payments, the column amount.",
)
def sqlite_cents(it: Instance) -> tuple[str, float]:
    path, cents = it.file(".db", "billing", "shop"), it.cents()
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE payments (id INTEGER PRIMARY KEY, amount INTEGER)")
        db.executemany("INSERT INTO payments (amount) VALUES (?)", [(c,) for c in cents])
    return path.name, sum(cents) / 100


@family(
    "The header is in the fourth row, below a title, so skip three rows.",
    "What is the sum of the Quantity column in {}?",
    "How many units are in stock altogether, going by the Quantity column of {}?",
    "Total the Quantity column of the stock sheet {}.",
)
def titled_sheet(it: Instance) -> tuple[str, float]:
    path, book = it.file(".xlsx", "stock", "inventory"), openpyxl.Workbook()
    counts = [c // 100 for c in it.cents()]
    for row in (["Stock report"], ["Internal"], [], ["Item", "Quantity"], *([it.thing(), n] for n in counts)):
        book.active.append(row)
    book.save(path)
    return path.name, sum(counts)


@family(
    "The dates are written day first, as DD/MM/YYYY.",
    "How many rows of {} have a date in March? The column is called date.",
    "Count the visits in {} whose date column falls in March.",
    "Using the date column of {}, how many visits took place in March?",
)
def day_first_dates(it: Instance) -> tuple[str, float]:
    path = it.file(".csv", "visits", "bookings")
    days = [(it.randrange(1, 13), it.randrange(1, 6)) for _ in range(it.randrange(150, 250))]
    path.write_text("date,room\n" + "".join(f"{d:02}/{m:02}/2026,{it.randrange(9)}\n" for d, m in days))
    return path.name, sum(month == 3 for _, month in days)


@family(
    "get_readings returns JSON text, so parse it with json.loads first.",
    "The module sensors has get_readings(station), which gives the readings. What is their mean for station '{}'?",
    "Average the readings of station '{}'. You can get them from sensors.get_readings(station).",
    "Call get_readings('{}') from the sensors module and report the mean reading.",
)
def api_returns_text(it: Instance) -> tuple[str, float]:
    station, values = it.file("", "roof", "yard").name, [c // 100 for c in it.cents()]
    (it.folder / "sensors.py").write_text(
        f"def get_readings(station):\n    return {{{station!r}: '{values}'}}[station]\n"
    )
    return station, sum(values) / len(values)


FAMILIES = [european_csv, log_levels, nested_json, sqlite_cents, titled_sheet, day_first_dates, api_returns_text]
