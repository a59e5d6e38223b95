"""The families that are held back. Nothing is tuned on their transcripts."""

import contextlib
import json
import sqlite3

import openpyxl
from making import Instance, family


@family(
    "These files are separated by tabs, and lines that start with # are comments.",
    "What is the highest value in the pressure column of {}?",
    "Find the maximum pressure in {}. The column is called pressure.",
    "{} comes from our gauge. How high does its pressure column go?",
)
def commented_tabs(it: Instance) -> tuple[str, float]:
    path, values = it.file(".csv", "gauge", "boiler"), [c / 100 for c in it.cents()]
    rows = "".join(f"{n}\t{value}\n" for n, value in enumerate(values))
    path.write_text(f"# logger {it.randrange(99)}\n# calibrated\ntick\tpressure\n{rows}")
    return path.name, max(values)


@family(
    "The size is the last word of each line, and a - there means 0 bytes.",
    "How many bytes were sent in all, according to the access log {}?",
    "Total the bytes sent in the access log {}.",
    "{} is an access log. What do its response sizes add up to, in bytes?",
)
def access_log(it: Instance) -> tuple[str, float]:
    path, sizes = it.file(".log", "access", "web"), [it.choice([c, c, c, 0]) for c in it.cents()] + [0]
    line = '10.0.0.{} - - [04/Mar/2026:10:00:07] "GET /{}" {} {}\n'
    path.write_text("".join(line.format(it.randrange(9), it.thing(), 200 if n else 304, n or "-") for n in sizes))
    return path.name, sum(sizes)


@family(
    "The file is an object that maps each id to an employee, so loop over its values.",
    "What is the average salary of the employees in {}?",
    "Work out the mean salary in the staff file {}.",
    "{} lists our employees. What salary do they have on average?",
)
def keyed_json(it: Instance) -> tuple[str, float]:
    path, salaries = it.file(".json", "staff", "team"), [30_000 + c for c in it.cents()]
    path.write_text(json.dumps({f"e{n}": {"desk": n, "salary": salary} for n, salary in enumerate(salaries)}))
    return path.name, sum(salaries) / len(salaries)


@family(
    "The score column is stored as text, so cast it to a number before you compare.",
    "What is the highest score in the games table of the SQLite database {}?",
    "Find the top score in the SQLite file {}. The table is games, the column score.",
    "In the SQLite database {}, what is the maximum of the score column of games?",
)
def text_scores(it: Instance) -> tuple[str, float]:
    path, scores = it.file(".db", "arcade", "league"), [*it.cents(), 995]
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE games (id INTEGER PRIMARY KEY, score TEXT)")
        db.executemany("INSERT INTO games (score) VALUES (?)", [(str(score),) for score in scores])
    return path.name, max(scores)


@family(
    "The workbook has one sheet for each month, so add up all of its sheets.",
    "What is the total of the Hours column in {}?",
    "How many hours were worked altogether, going by the Hours column of {}?",
    "Sum the Hours column of the timesheet {}.",
)
def sheet_per_month(it: Instance) -> tuple[str, float]:
    path, book, total = it.file(".xlsx", "timesheet", "shifts"), openpyxl.Workbook(), 0
    book.remove(book.active)
    for month in ["Jan", "Feb", "Mar", "Apr"][: it.randrange(2, 5)]:
        sheet, hours = book.create_sheet(month), [c % 9 + 1 for c in it.cents()]
        for row in (["Day", "Hours"], *enumerate(hours, 1)):
            sheet.append(row)
        total += sum(hours)
    book.save(path)
    return path.name, total


@family(
    "Each duration is written as hours:minutes, so 1:30 means 90 minutes.",
    "How many minutes does the duration column of {} add up to?",
    "Total the duration column of the meeting list {}, in minutes.",
    "How long were the meetings in {} altogether, in minutes? The column is called duration.",
)
def clock_durations(it: Instance) -> tuple[str, float]:
    path, minutes = it.file(".csv", "meetings", "calls"), [c % 200 + 5 for c in it.cents()]
    path.write_text("topic,duration\n" + "".join(f"{it.thing()},{m // 60}:{m % 60:02}\n" for m in minutes))
    return path.name, sum(minutes)


@family(
    "get_temperature returns Fahrenheit, so convert its result to Celsius.",
    "The module weather has get_temperature(site). How many degrees Celsius is it at the site '{}'?",
    "Give the temperature at the site '{}' in Celsius. You can get it from weather.get_temperature(site).",
    "Call get_temperature('{}') from the weather module, and report the temperature in degrees Celsius.",
)
def api_in_fahrenheit(it: Instance) -> tuple[str, float]:
    site, celsius = it.file("", "depot", "dock").name, 5 * it.randrange(14, 80) / 10
    (it.folder / "weather.py").write_text(
        f"def get_temperature(site):\n    return {{{site!r}: {round(celsius * 1.8 + 32, 1)}}}[site]\n"
    )
    return site, celsius


FAMILIES = [commented_tabs, access_log, keyed_json, text_scores, sheet_per_month, clock_durations, api_in_fahrenheit]
