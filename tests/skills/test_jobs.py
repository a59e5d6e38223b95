"""From a session's code to one function. The tests' own code runs in this process, since a sandbox adds nothing."""

import ast
import contextlib
import io
import sys
import types
from datetime import date
from itertools import pairwise
from pathlib import Path
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from freeact_reflexion.checkpoints.history import FileHistory
from freeact_reflexion.events import ExecutionResult, Failure, Step
from freeact_reflexion.skills.extraction.job import job_of, session_statements
from freeact_reflexion.skills.extraction.matching import earlier_version
from freeact_reflexion.skills.extraction.periods import periods_in, without_periods
from freeact_reflexion.skills.extraction.proposing import new_function, whole_job
from freeact_reflexion.skills.extraction.trajectory import Trajectory, TurnWork
from freeact_reflexion.skills.skill import Skill
from freeact_reflexion.storage.workspace import Workspace

HEADER = "date,region,status,amount\n"
JANUARY = HEADER + "2026-01-05,N,paid,100\n2026-01-09,S,paid,50\n2026-01-31,S,refunded,30\n"
FEBRUARY = HEADER + "2026-02-02,N,paid,700\n2026-02-03,S,paid,9\n2026-02-28,S,refunded,4\n"
LOAD = "import pandas as pd\ndf = pd.read_csv('january.csv')\nprint(df.head())"
LOAD_ALL = "import pandas as pd\ndf = pd.read_csv('all.csv', parse_dates=['date'])\n"


def run(code, namespace):
    printed, failure = io.StringIO(), None
    with contextlib.redirect_stdout(printed):
        for node in ast.parse(code).body:
            try:
                exec(compile(ast.Module([node], []), "action", "exec"), namespace)
            except Exception as error:
                failure = Failure(repr(error), node.lineno)
                break
    return ExecutionResult(printed.getvalue().strip(), "error" if failure else "ok", failure=failure)


class Session:
    def __init__(self, folder):
        self.files = FileHistory(Workspace.at(folder.parent / "workspace"), folder, "session", ())
        self.turns, self.namespace = [], {}

    def turn(self, task, *actions, answer="", rejected=False):
        self.files.look()
        position, steps = self.files.position, []
        for action in actions:
            self.files.look(acting=True)
            steps.append(Step(1, action, run(action, self.namespace)))
            self.files.look()
        self.turns.append(TurnWork(str(len(self.turns)), task, tuple(steps), position, answer, rejected))
        return self

    def resume(self):
        self.namespace = {}
        return self

    @property
    def job(self):
        work = Trajectory("session", tuple(self.turns), self.files, "user")
        return job_of(work, session_statements(work, []))

    @property
    def skill(self):
        return whole_job(self.job)


@pytest.fixture
def session(here, monkeypatch):
    folder = (here / "files").resolve()
    folder.mkdir()
    monkeypatch.chdir(folder)
    for names, text in [
        (["january.csv", "sales_2026-01.csv"], JANUARY),
        (["february.csv", "sales_2026-02.csv", "export.csv"], FEBRUARY),
        (["all.csv"], JANUARY + FEBRUARY.removeprefix(HEADER)),
    ]:
        for name in names:
            (folder / name).write_text(text)
    return Session(folder)


def call(skill, arguments):
    """What the skill's example prints with other arguments, or its error."""
    module = types.ModuleType(skill.name)
    exec(skill.source, vars(module))
    last = skill.call.splitlines()[-1]
    shown = "print({})" if last.startswith("print(") else "{}"
    result = run(shown.format(f"{skill.name}({arguments})"), vars(module))
    return result.failure.summary if result.failure else result.text


def test_four_turns_become_one_function_without_looks_failures_or_superseded_code(session):
    clean = (
        "def clean(df):\n    rows = df[{}].copy()\n    rows['net'] = rows.amount * 2\n    return rows\nrows = clean(df)"
    )
    session.turn("Load january.csv", LOAD, "df['status'].value_counts()\ndf.isna().sum()")
    session.turn("Clean it", clean.format("df.amount > 0"), "rows['tax'] = 1\nrows['nope']")
    session.turn("Refunds never count", clean.format("df.status != 'refunded'") + "\nprint(len(rows))")
    skill = session.turn("Sum it by region", "print(rows.groupby('region').net.sum().to_dict())").skill
    assert call(skill, "'february.csv'") == "{'N': 1400, 'S': 18}"
    assert [word for word in ("head", "value_counts", "isna", "> 0", "tax", "january") if word in skill.source] == []
    assert skill.call == "from sum_region import sum_region\nprint(sum_region('january.csv'))"


@pytest.mark.parametrize(
    "middle",
    [
        ["def drop(t):\n    t.drop(t[t.status == 'refunded'].index, inplace=True)\n    return len(t)\nn = drop(df)"],
        ["df.query('status != \"refunded\"', inplace=True)"],
        ["bad = 'refunded'", "df = df.query('status != @bad')"],
        ["def drop():\n    global df\n    df = df[df.status != 'refunded']\ndrop()"],
        [
            "def keep(s):\n    return False\ndef drop(t):\n    return t[t.status.map(keep)]",
            "def keep(s):\n    return s == 'paid'\ndf = drop(df)",
        ],
        ["rules = [lambda t: t[t.status != bad]]\nbad = 'refunded'", "for rule in rules:\n    df = rule(df)"],
        ["df = df[df.status != 'refunded']\nassert len(df) == 2\nassert df.amount.sum() == 150"],
        [
            "class Rule:\n    def apply(self, t):\n        return t[t.status == GOOD]\n"
            "rule = Rule()\nGOOD = 'paid'\ndf = rule.apply(df)"
        ],
    ],
)
def test_a_rule_is_kept_however_it_reaches_the_data(session, middle):
    session.turn("Load january.csv", LOAD).turn("Clean it", *middle).turn("Total", "print(df.amount.sum())")
    assert call(session.skill, "'february.csv'") == "709"


def test_a_column_that_was_worked_out_again_keeps_only_its_last_formula(session):
    session.turn("Load january.csv", LOAD, "df['gross'] = df.amount * 19")
    skill = session.turn("Wrong rate", "df['gross'] = df.amount * 21\nprint(df.gross.sum())").skill
    assert "19" not in skill.source


@pytest.mark.parametrize(
    "writes",
    [
        "df[df.status == 'paid'].to_csv('clean.csv', index=False)",
        "def keep(t, out='clean.csv'):\n    t[t.status == 'paid'].to_csv(out)\nkeep(df)",
        "out = 'clean' + '.csv'\nwith open(out, 'w') as f:\n    f.write(df[df.status == 'paid'].to_csv())",
        "f = open('clean.csv', 'w')\nf.write(df[df.status == 'paid'].to_csv())\nf.close()",
    ],
)
def test_a_file_is_followed_from_the_turn_that_wrote_it_into_a_resumed_session(session, writes):
    session.turn("Load january.csv", LOAD, "df.head(1).to_csv('clean.csv')").turn("Keep what is paid", writes).resume()
    skill = session.turn("Total", "import pandas as pd\nprint(pd.read_csv('clean.csv').amount.sum())").skill
    assert call(skill, "'february.csv'") == "709"
    assert "head" not in skill.source


def test_a_database_that_one_turn_filled_is_filled_again(session):
    fill = "import sqlite3\ncon = sqlite3.connect('w.db')\ndf.to_sql('t', con, if_exists='replace')\ncon.close()"
    session.turn("Load january.csv", LOAD, fill).resume()
    session.turn(
        "Total", "import sqlite3\nprint(sqlite3.connect('w.db').execute('select sum(amount) from t').fetchone())"
    )
    assert call(session.skill, "'february.csv'") == "(713,)"


def test_work_that_was_run_again_after_resuming_is_there_once(session):
    session.turn("Load january.csv", LOAD).resume().turn("Total", LOAD, "print(df.amount.sum())", answer="180")
    assert session.skill.source.count("read_csv") == 1


def test_files_of_earlier_turns_are_results_and_follow_the_month(session):
    book = "with pd.ExcelWriter('out/report_january.xlsx') as w:\n    by.to_excel(w, sheet_name='Jan')"
    session.turn("Load january.csv", LOAD, "by = df.groupby('region').amount.sum()")
    session.turn("Write a workbook", "import os\nos.makedirs('out', exist_ok=True)", book)
    skill = session.turn("Total", "print(f'January: {by.sum()}')").skill
    assert call(skill, "'february.csv'") == "February: 713"
    assert sys.modules["pandas"].read_excel("out/report_february.xlsx", "Feb").amount.tolist() == [700, 13]
    assert "Give the month too" in call(skill, "'export.csv'")
    assert call(skill, "'export.csv', month='March'") == "March: 713"
    assert "makedirs" in skill.source


def test_a_file_from_before_a_correction_or_from_a_rejected_turn_is_left_out(session):
    total = "by = df.groupby('region').amount.sum()\n"
    session.turn("Load january.csv", LOAD, total + "by.to_csv('old.csv')")
    session.turn("Export it", "df.to_json('wrong.json')", rejected=True)
    job = session.turn("No refunds", f"df = df[df.status != 'refunded']\n{total}print(by.sum())").job
    assert (job.written, job.left_out) == (set(), ("old.csv",))


def test_a_chart_has_its_own_drawing_and_no_other(session, monkeypatch):
    monkeypatch.setitem(sys.modules, "charts", Mock())
    pyplot = "import charts as plt"
    session.turn("Load january.csv", LOAD, pyplot, "plt.hist(df.amount)\nplt.show()")
    session.turn("Chart", "fig = plt.figure()\nfig.bar(df.region)\nplt.title('Sales')\nplt.savefig('c.png')")
    assert [word for word in ("hist", "bar", "title") if word in session.skill.source] == ["bar", "title"]


@pytest.mark.parametrize(
    ("rows", "arguments"),
    [
        ("df[df.date.dt.strftime('%Y-%m') == '2026-01']", "month='2026-02'"),
        ("df[(df.date.dt.month == 1) & (df.date.dt.year == 2026)]", "month=2, year=2026"),
        ("df[df.date.dt.month.isin([1])]", "months=[2]"),
        ("df[df.date.dt.month_name() == 'January']", "month='february'"),
        ("df[df.date.dt.strftime('%m') == '01']", "month=2"),
        ("df[df.date.between('2026-01-01', '2026-01-31')]", "start='2026-02-01', end='2026-02-28'"),
        ("df.query(\"date >= '2026-01-01' and date < '2026-02-01'\")", "start='2026-02-01', end='2026-03-01'"),
        ("df[(df.date.dt.month == pd.Timestamp(2026, 1, 1).month)]", "year=2026, month=2"),
    ],
)
@pytest.mark.parametrize(
    "form", ["print({}.amount.sum())", "def total(df):\n    return {}.amount.sum()\nprint(total(df))"]
)
def test_a_period_has_to_be_given_however_it_is_written(session, rows, arguments, form):
    skill = session.turn("Total the first month in all.csv", LOAD_ALL + form.format(rows)).skill
    assert call(skill, f"'all.csv', {arguments}") == "713"
    assert "required" in call(skill, "'all.csv'")


def test_one_month_gives_all_its_spellings(session):
    code = "import pandas as pd\nmonth = '2026-01'\ndf = pd.read_csv(f'sales_{month}.csv')\n"
    skill = session.turn("Report", code + "print('JAN', 'January 2026', '01/2026', df.amount.sum())").skill
    assert call(skill, "'2026-02'") == "FEB February 2026 02/2026 713"


@pytest.mark.parametrize(
    "function",
    [
        "def total():\n    return pd.read_csv('sales_2026-01.csv').amount.sum()\nprint(total())",
        "def total(path='sales_2026-01.csv'):\n    return pd.read_csv(path).amount.sum()\nprint(total())",
        "PATH = 'sales_2026-01.csv'\ndef total():\n    return pd.read_csv(PATH).amount.sum()\nprint(total())",
        "def total(p):\n    t = pd.read_csv(p)\n    return t[t.date.str.startswith('2026-01')].amount.sum()\n"
        "print(total('sales_2026-01.csv'))",
    ],
)
@pytest.mark.parametrize("propose", [whole_job, new_function])
def test_a_function_keeps_no_file_or_month_inside(session, function, propose):
    skill = propose(session.turn("Total", f"import pandas as pd\n{function}").job)
    assert skill.name == "total"
    assert call(skill, "'sales_2026-02.csv'") == "713"


def test_what_belongs_to_the_rule_is_no_required_parameter(session):
    Path("rates.csv").write_text("region,rate\nN,2\nS,2\n")
    rules = "df = df.merge(pd.read_csv('rates.csv'))\ndf = df[(df.date > '2019-04-01') & (df.amount < 2000)]\n"
    rules += "vat = {2025: 1, 2026: 1}\nlate = pd.to_datetime(df.date).dt.month >= 4\n"
    session.turn("Total January 2026", LOAD, rules + "print((df.amount * df.rate)[~late].sum() * max(vat.values()))")
    assert call(session.skill, "'february.csv'") == "1426"


def test_a_number_copied_from_an_earlier_output_has_to_be_given(session):
    session.turn("Load january.csv", LOAD, "print(df.amount.sum() + 1)").turn("Share", "print(df.amount.max() / 181)")
    assert "required" in call(session.skill, "'february.csv'")


@pytest.mark.parametrize(
    ("code", "is_asked"),
    [
        ("print(df.amount.sum() / 31)", True),
        ("days_in_month = 31\nprint(df.amount.sum() / days_in_month)", True),
        ("print(df.amount.sum() / 30)", False),
        ("print(df[df.amount > 31].amount.sum())", False),
    ],
)
def test_the_length_of_the_jobs_month_has_to_be_given(session, code, is_asked):
    session.turn("Daily revenue in january.csv", LOAD, code)
    assert ("required positional argument: 'days" in call(session.skill, "'february.csv'")) == is_asked


def test_a_value_that_the_task_names_may_be_given_and_titles_follow_it(session):
    code = "t = df[df.status == 'paid']\nprint('Total of paid:', t.amount.sum())"
    skill = session.turn("Total what is paid in january.csv", LOAD, code).skill
    assert call(skill, "'february.csv'") == "Total of paid: 709"
    assert call(skill, "'february.csv', status='refunded'") == "Total of refunded: 4"


SUM = "print(df[df.status != 'refunded'].groupby('region').amount.sum())"
STRICTER = SUM.replace("df.status != 'refunded'", "~df.status.isin(['refunded', 'void'])")


@pytest.mark.parametrize(
    ("task", "code", "is_named", "is_version"),
    [
        ("Revenue by region in february.csv", STRICTER, False, True),
        ("Revenue by region for february.csv, and leave out void orders too", STRICTER, False, True),
        ("New rule: void orders no longer count. Do february.csv", STRICTER, False, True),
        ("Revenue by region in february.csv. Only paid orders count", STRICTER, False, True),
        ("Revenue by region in february.csv, and take the void ones off", STRICTER, False, True),
        ("Do february.csv", STRICTER, True, True),
        ("Revenue by date in february.csv", SUM.replace("region", "date"), False, False),
        ("Revenue by date in february.csv", SUM.replace("region", "date"), True, False),
        ("Average revenue by region in february.csv, without refunds", SUM.replace("sum", "mean"), False, False),
        ("Revenue in february.csv, without refunds", SUM.replace(".groupby('region')", ""), False, False),
        ("Refunds by region in february.csv", SUM.replace("!=", "=="), False, False),
        ("How many days have orders in february.csv?", "print(df.date.nunique())", True, False),
    ],
)
def test_a_changed_rule_is_a_version_and_another_question_is_not(session, here, task, code, is_named, is_version):
    first = session.turn("Revenue by region in january.csv", LOAD, SUM).skill
    (here / "revenue.py").write_text(first.source)
    old = Skill("revenue", "", path=str(here / "revenue.py"), metadata={"task": session.turns.pop().task})
    session.turn(task, LOAD.replace("january", "february"), code)
    assert bool(earlier_version(session.job, session.skill, ["revenue"] * is_named, [old])) == is_version


@given(st.dates(date(1990, 1, 1), date(2099, 12, 31)), st.data())
def test_no_spelling_of_a_date_is_left_in_a_file_name(day, data):
    spellings = ["%Y-%m-%d", "%Y%m%d", "%d.%m.%Y", "%Y-%m", "%Y%m", "%m_%Y", "%B", "%b_%Y", "%b%y", "%Y"]
    name = f"sales_{day.strftime(data.draw(st.sampled_from(spellings)))}.csv"
    assert without_periods(name).replace("_", "") == "sales.csv"


@given(st.text("0123456789-/._ JanMayq"))
def test_periods_do_not_overlap_and_name_a_real_month(text):
    periods = periods_in(text)
    assert all(a.end <= b.start for a, b in pairwise(periods))
    assert {period.month for period in periods} <= {None, *range(1, 13)}
