import contextlib
import re
import sqlite3

import openpyxl
import pytest

from freeact_reflexion import execution_environment
from freeact_reflexion.sandbox import jobs


async def about_files(env, task):
    return [finding.text for finding in await jobs.about_files(env.executor, task, also_those_read=False)]


@pytest.fixture(scope="module")
async def one_sandbox(tmp_path_factory):
    async with execution_environment(workspace_path=tmp_path_factory.mktemp("w"), sandbox="none") as env:
        await env.executor.execute("import pandas as pd, json")
        for name in ("sales_2026.csv", "sales_old.csv"):
            (env.workdir / name).touch()
        yield env


@pytest.fixture
def findings(one_sandbox):
    async def findings(source):
        return "\n".join((await one_sandbox.executor.execute(source, timeout=30)).failure.findings)

    return findings


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ("df = pd.DataFrame({'Amount ': [1]})\ndf['amount']", ["nearest is 'Amount '", "DataFrame with 1 rows"]),
        ("d = {'data': {'rows': [{'id': 1}]}}\nd['id']", ["d['data']['rows'][0]['id']"]),
        ("'a'.startwith('a')", ["nearest is 'startswith'"]),
        ("revenue = 1\nrevenu", ["nearest is 'revenue'"]),
        ("for n in [1]:\n    top = max(top, n)", ["`top` is used before it has a value"]),
        ("np.zeros(1)", ["import numpy as np"]),
        ("open('sales2026.csv')", ["nearest is 'sales_2026.csv'."]),
        ("def f(path, sep=','): pass\nf('a', seps=';')", ["f(path, sep=',')", "nearest is 'sep'"]),
        ("def f(n): return n + 1\nassert f(1) == 3", ["`f(1)` was 2"]),
        ("reply = '[1, 2]'\nsum(reply)", ["json.loads(reply)"]),
        ("from made_up import made_up", ["no skill or package 'made_up'"]),
        ("rows = [1, 2]\nrows[5]", ["list of length 2"]),
    ],
)
async def test_findings_name_the_cause(findings, source, wanted):
    found = await findings(source)
    assert all(text in found for text in wanted), found


@pytest.mark.parametrize(
    "content",
    [
        b"item;amount\na;1,5\nb;2,25\n",
        b"item;amount\na;1.001,5\nb;-997,75\n",
        b"item,amount\na,1.5\n# checked up to here\nb,2.25\n",
        b"item   amount\na      1.5\nb      2.25\n",
        b"item|amount\na|1.5\nb|2.25\n",
        b"Report for March\n\nitem,amount\na,1.5\nb,2.25\n",
        b"sep=;\r\nitem;amount\r\na;1.5\r\nb;2.25\r\n",
        b'item,amount\na,"1,001.5"\nb,-997.75\n',
        b"item, amount\na, 1.5\nb, 2.25\n",
        "item,amount\né,1.5\nb,2.25\n".encode("cp1252"),
        "item\tamount\r\na\t1.5\r\nb\t2.25\r\n".encode("utf-16"),
    ],
)
async def test_the_advised_call_reads_the_file_rightly(one_sandbox, findings, content):
    (one_sandbox.workdir / "t.csv").write_bytes(content)
    found = await findings("pd.read_csv('t.csv')['absent']")
    call = found.partition("Read it with ")[2].splitlines()[0].rstrip(".")
    assert (await one_sandbox.executor.execute(f"print(sum({call}['amount']))")).text == "3.75"


async def test_other_kinds_of_file_are_described(one_sandbox, findings):
    folder = one_sandbox.workdir
    (folder / "a.json").write_text('{"data": [{"id": 1}, {"id": 2}]}')
    (folder / "b.json").write_text('{"id": 1}\n{"id": 2}\n')
    sqlite3.connect(folder / "c.db").execute("CREATE TABLE orders (id, cents)").connection.close()
    book = openpyxl.Workbook()
    for row in (["Title"], [], ["item", "amount"], ["a", "$1"], ["Total", 1]):
        book.active.append(row)
    book.save(folder / "d.xlsx")
    assert "{'data': [{'id': 1}, ...]}" in await findings("json.load(open('a.json'))[0]")
    assert "on each line" in await findings("json.load(open('b.json'))")
    assert "orders(id, cents)" in await findings("import sqlite3; sqlite3.connect('c.db').execute('SELECT * FROM o')")
    found = await findings("pd.read_excel('d.xlsx')['amount']")
    assert "skiprows=2" in found
    assert "['$1']" in found
    assert "is a total" in found


async def test_the_post_mortem_runs_nothing_and_consumes_nothing(one_sandbox, findings):
    source = """
import collections
touched = []
class Hostile:
    def __repr__(self):
        while True: touched.append(1)
    __len__ = __iter__ = __dir__ = __repr__
    size = property(__repr__)
h, numbers, counts = Hostile(), iter([1, 2]), collections.defaultdict(int)
1 / 0 + h.size + next(numbers) + counts['new'] + [h]
"""
    assert "Hostile" in await findings(source)
    assert (await one_sandbox.executor.execute("touched, list(numbers), len(counts)")).text == "([], [1, 2], 0)"


async def test_findings_and_messages_are_bounded(one_sandbox, findings):
    assert len(await findings("big = {str(n) * 99: n for n in range(10**5)}\nbig['x']")) < 2100
    endless = "class E(Exception):\n    def __str__(self):\n        while True: pass\nraise E"
    assert (await one_sandbox.executor.execute(endless, timeout=30)).status == "error"


@pytest.mark.parametrize(
    ("name", "content", "wanted"),
    [
        ("q.csv", "day,n\n03/04/2026,1\n25/04/2026,2\n", "'25/04/2026', which are day first"),
        ("q.csv", "day,n\n03/04/2026,1\n05/04/2026,2\n", "either way"),
        ("q.csv", "city,n\nOslo,1\noslo ,2\nBonn,3\n", "['Oslo', 'oslo ']"),
        ("q.csv", "at,heat\na,4\nb,-999\nc,5\nd,-999\ne,6\n", "-999, and its other values lie from 4 to 6"),
        ("q.csv", "id,n\n1,5\n2,6\n2,6\n3,5\n3,5\n4,1\n", "exact duplicates"),
        ("q.json", '{"page": {"rows": [{"cost": "1.5"}]}}', "for record in data['page']['rows']]"),
        ("q.json", '[{"cost": "1.5"}, {"cost": 2}]', "float(record['cost'])"),
        ("q.json", '{"staff": {"a": {"n": 1}, "b": {"n": 2}, "c": {"n": 3}}}', "records are data['staff'].values()"),
        ("q.log", "10:01 GET 512\n10:02 GET -\n", "line.split()[2] is '512' or '-'"),
        ("q.jsonl", '{"a": 1, "b": 2}\n{"a": 1}\n', "'b' (numbers, with gaps)"),
        ("q.log", "10:01 GET /a\n10:02 PUT /b\n", "line.split()[1] is 'GET' or 'PUT'"),
        ("q.log", "2026-01-01 10:00:00,123 INFO a\n2026-01-01 10:00:01,456 WARN b\n", "[2] is 'INFO' or 'WARN'"),
        (
            "q.py",
            'def rate(day):\n    """In percent."""\n',
            "`from q import rate`, then call rate(day). Its docstring is 'In percent.'",
        ),
    ],
)
async def test_what_makes_an_answer_quietly_wrong_is_found(one_sandbox, name, content, wanted):
    (one_sandbox.workdir / name).write_text(content)
    assert wanted in "\n".join(await about_files(one_sandbox, f"Look at {name}."))


@pytest.mark.parametrize(
    "content",
    [
        "day,n\n04/25/2026,1\n04/03/2026,2\n",
        "room,n\na,1\na,1\nb,1\nb,1\na,1\n",
        "city,n\nOslo,1\nBonn,999\n",
        "day,n\n24-01-05,1\n25-01-06,2\n",
        "rank,n\n#1,1\n#2,2\n",
        "start,n\n9:30,1\n14:00,2\n",
    ],
)
async def test_a_sound_table_raises_no_alarm(one_sandbox, content):
    (one_sandbox.workdir / "q.csv").write_text(content)
    columns, rows = await about_files(one_sandbox, "Look at q.csv.")
    assert columns.startswith("The columns")
    assert rows.startswith("It has")


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        (["250 g", "3 kg"], "[0.25, 3.0]"),
        (["250g", "3kg"], "[0.25, 3.0]"),
        (["12.50", "(3.00)"], "[12.5, -3.0]"),
        (["12.50", "3.00-"], "[12.5, -3.0]"),
        (['"1.234,50 €"', '"-3,00 €"'], "[1234.5, -3.0]"),
        (['"1 234,50"', '"3,00"'], "[1234.5, 3.0]"),
        (["CHF 1'234.50", "CHF 3"], "[1234.5, 3.0]"),
        (["1", "?", "2.5"], "[1.0, nan, 2.5]"),
        (["20260101", "20260102"], "2026-01-02"),
        (["12 kg", "3.5 kg"], "[12.0, 3.5]"),
        (["12%", "-3.5 %"], "[12.0, -3.5]"),
        (["90 min", "2 h"], "[1.5, 2.0]"),
        (['"$1,200.50"', "-$3"], "[1200.5, -3.0]"),
        (["1767225600000", "1767312000000"], "2026-01-02"),
        (["13/01/2026", "02/01/2026"], "2026-01-02"),
    ],
)
async def test_the_advised_conversion_is_right(one_sandbox, cells, wanted):
    rows = "".join(f"a{n},{cell}\n" for n, cell in enumerate(cells))
    (one_sandbox.workdir / "c.csv").write_text("id,time\n" + rows)
    call = (await about_files(one_sandbox, "c.csv"))[-1].rpartition("use ")[2].rstrip(".")
    assert wanted in (await one_sandbox.executor.execute(f"df = pd.read_csv('c.csv')\nlist({call})")).text


async def test_the_advised_sql_is_right(one_sandbox):
    with contextlib.closing(sqlite3.connect(one_sandbox.workdir / "s.db")) as database:
        database.execute('CREATE TABLE t (zip, "top score")')
        database.executemany("INSERT INTO t VALUES ('10115', ?)", [("95",), ("100",)])
        database.commit()
        sql = (await about_files(one_sandbox, "s.db"))[-1].partition("use ")[2].rstrip(".")
        assert database.execute(f"SELECT MAX({sql}) FROM t").fetchone() == (100,)


@pytest.mark.parametrize(("last_title", "wanted"), [("hours", "3"), ("rate", "2")])
async def test_sheets_are_read_together_only_if_they_have_the_same_columns(one_sandbox, last_title, wanted):
    book = openpyxl.Workbook()
    for sheet, title in ((book.active, "hours"), (book.create_sheet(), last_title)):
        for row in (["Timesheet"], ["day", title], ["Monday", len(book.sheetnames) - book.index(sheet)]):
            sheet.append(row)
    book.save(one_sandbox.workdir / "m.xlsx")
    call = re.search(r"pd\..*\)", (await about_files(one_sandbox, "m.xlsx"))[1])[0]
    assert (await one_sandbox.executor.execute(f"print({call}['hours'].sum())")).text == wanted


@pytest.mark.parametrize(
    "cells",
    [["12a", "14", "16"], ["$1", "€2"], ["1.234 €", "900 €"], ["1 kg", "2 lb"], ["1.5 kg", "2"], ['"1,5 €"', "2.25 €"]],
)
async def test_no_conversion_is_advised_that_would_mix_things_up(one_sandbox, cells):
    (one_sandbox.workdir / "c.csv").write_text("id,n\n" + "".join(f"a{n},{cell}\n" for n, cell in enumerate(cells)))
    assert "use " not in " ".join(await about_files(one_sandbox, "c.csv"))


async def test_a_name_may_hold_spaces(one_sandbox):
    (one_sandbox.workdir / "my sales.csv").write_text("region,turnover\nnorth,1\n")
    assert "'turnover'" in (await about_files(one_sandbox, "Please sum my sales.csv, by region."))[0]


async def test_after_an_error_the_cause_comes_first_and_other_columns_get_no_code(one_sandbox, findings):
    (one_sandbox.workdir / "jumps.csv").write_text("Year,mark\n2024,5.05 m\n2025,5.10 m\n")
    found = await findings("df = pd.read_csv('jumps.csv')\ndf['year'].max()")
    assert found.startswith("There is no key 'year'. The nearest is 'Year'.")
    assert "to_numeric" not in found
