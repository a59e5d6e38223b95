import contextlib
import re
import sqlite3

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from freeact_reflexion import execution_environment
from freeact_reflexion.sandbox import jobs
from freeact_reflexion.sandbox.guest.profiling import amounts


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
        ("q.csv", "day,n\n03/04/2026,1\n25/04/2026,2\n", "'25/04/2026', are day first"),
        ("q.csv", "day,n\n03/04/2026,1\n05/04/2026,2\n", "either way"),
        ("q.csv", "city,n\nOslo,1\noslo ,2\nBonn,3\n", "['Oslo', 'oslo ']"),
        ("q.csv", "at,heat\na,4\nb,-999\nc,5\nd,-999\ne,6\n", "-999 seems to stand for a missing value"),
        ("q.csv", "id,n\n1,5\n2,6\n2,6\n3,5\n3,5\n4,1\n", "exact duplicates"),
        ("q.json", '{"page": {"rows": [{"cost": "1.5"}]}}', "for record in data['page']['rows']"),
        ("q.json", '[{"cost": "1.5"}, {"cost": 2}]', "float(record['cost'])"),
        ("q.json", '{"staff": {"a": {"n": 1}, "b": {"n": 2}, "c": {"n": 3}}}', "record in data['staff'].values()"),
        ("q.log", "10:01 GET 512\n10:02 GET -\n", "line.split()[2] is '-' where there is no number"),
        ("q.jsonl", '{"a": 1, "b": 2}\n{"a": 1}\n', "'b' is missing"),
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
    (finding,) = await about_files(one_sandbox, "Look at q.csv.")
    assert finding.startswith("The columns")


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        (["250 g", "3 kg"], "[0.25, 3.0]"),
        (["250g", "3kg"], "[0.25, 3.0]"),
        (["1.2k", "300", "2M"], "[1200.0, 300.0, 2000000.0]"),
        (["12.50", "(3.00)"], "[12.5, -3.0]"),
        (["12.50", "3.00-"], "[12.5, -3.0]"),
        (['"1.234,50 €"', '"-3,00 €"'], "[1234.5, -3.0]"),
        (['"1 234,50"', '"3,00"'], "[1234.5, 3.0]"),
        (["CHF 1'234.50", "CHF 3"], "[1234.5, 3.0]"),
        (["1", "?", "2.5"], "[1.0, nan, 2.5]"),
        (["20260101", "20260102"], "2026-01-02"),
        (["46023", "46024"], "2026-01-02"),
        (["12 kg", "3.5 kg"], "[12.0, 3.5]"),
        (["12%", "-3.5 %"], "[12.0, -3.5]"),
        (["1:30", "26:05"], "[90.0, 1565.0]"),
        (["0:01:30", "2:00:00"], "[1.5, 120.0]"),
        (["90 min", "2 h"], "[1.5, 2.0]"),
        (['"$1,200.50"', "-$3"], "[1200.5, -3.0]"),
        (["1767225600000", "1767312000000"], "2026-01-02"),
        (["13/01/2026", "02/01/2026"], "2026-01-02"),
    ],
)
async def test_the_advised_conversion_is_right(one_sandbox, cells, wanted):
    rows = "".join(f"a{n},{cell}\n" for n, cell in enumerate(cells))
    (one_sandbox.workdir / "c.csv").write_text("id,runtime\n" + rows)
    call = (await about_files(one_sandbox, "c.csv"))[-1].rpartition("use ")[2].rstrip(".")
    assert wanted in (await one_sandbox.executor.execute(f"df = pd.read_csv('c.csv')\nlist({call})")).text


@pytest.mark.parametrize(
    ("title", "cells", "query", "wanted"),
    [
        ("top score", ["95", "100"], "SELECT MAX({}) FROM t", 100),
        ("city", ["Oslo", "oslo ", "Bonn"], "SELECT COUNT(DISTINCT {}) FROM t", 2),
        ("is_deleted", [0, 1, 0], "SELECT COUNT(*) FROM t WHERE {}", 2),
        ("deleted_at", [None, "2026-01-01", None], "SELECT COUNT(*) FROM t WHERE {}", 2),
    ],
)
async def test_the_advised_sql_is_right(one_sandbox, title, cells, query, wanted):
    with contextlib.closing(sqlite3.connect(one_sandbox.workdir / "s.db")) as database:
        database.executescript(f'DROP TABLE IF EXISTS t; CREATE TABLE t (zip, "{title}")')
        database.executemany("INSERT INTO t VALUES ('10115', ?)", [(cell,) for cell in cells])
        database.commit()
        _tables, _rows, advice = await about_files(one_sandbox, "s.db")
        sql = re.split("use |Compare |condition ", advice)[-1].rstrip(".")
        assert database.execute(query.format(sql)).fetchone() == (wanted,)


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


@given(
    st.lists(st.integers(-(10**10), 10**10), min_size=1, max_size=5),
    st.sampled_from([",.", ".,", " ,", "'.", "\u00a0,"]),
    st.sampled_from(["${}", "{} €", "EUR {}", "{} kWh", "{}%"]),
    st.sampled_from(["-{}", "({})", "{}-"]),
)
def test_the_advised_code_gives_back_the_amounts_however_they_are_written(cents, marks, unit, minus):
    written = (unit.format(f"{abs(n) / 100:,.2f}".translate(str.maketrans(",.", marks))) for n in cents)
    cells = [minus.format(text) if n < 0 else text for n, text in zip(cents, written, strict=True)]
    (finding,) = amounts.findings("n", cells)
    numbers = eval(finding.code, {"df": pd.DataFrame({"n": cells})})
    assert list(numbers) == [n / 100 for n in cents]
