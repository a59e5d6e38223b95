"""What must hold of the readers of files that users and servers give us, with sound inputs to mutate."""

import ast
import contextlib
import json
import re
import warnings
from functools import cache

from freeact_reflexion import InputError, Memory
from freeact_reflexion.app.settings_files import from_toml
from freeact_reflexion.common.schema_types import SchemaTypes
from freeact_reflexion.evaluation import denotation, table_questions
from freeact_reflexion.memory.sharing import export_lessons, import_records, read_export
from freeact_reflexion.rules.users_words import is_typed, sentences_like, sounds_like_a_rule
from freeact_reflexion.sandbox.guest import tables
from freeact_reflexion.sandbox.guest.diagnostics.file_findings import describe
from freeact_reflexion.sandbox.guest.drift.code_reading import use_of
from freeact_reflexion.sandbox.guest.drift.comparing import compare
from freeact_reflexion.sandbox.guest.profiling.profiles import profile_file
from freeact_reflexion.sessions.export.report import plotly_charts, prose, sanitizing
from freeact_reflexion.sessions.export.report.tables import printed, with_tables_laid_out
from freeact_reflexion.skills.requirements import as_requirement, split_packages
from freeact_reflexion.storage.settings import assignments, expanded
from freeact_reflexion.tools.mcp_config import read_servers, variables_in

JOB = """import pandas as pd
def net(path, rates='rates.csv'):
    df = pd.read_csv(path, sep=';').merge(pd.read_csv(rates), on='region', how='left')
    rows = df[df['status'].str.lower().isin(['paid']) & (df.iloc[:, 0] != 'Total')].query("amount > 0")
    return {r: sum(float(x) for x in g.amount) for r, g in rows.groupby(['region'])}
"""
SALES = "Sales\n\nregion;day;amount;status\nN;31.01.2026;1.200,50 €;paid\nS;01.02.2026;(3,00);Open\nTotal;;1.197,50;\n"
ACTIVE = re.compile(
    r"<(script|iframe|object|embed|link|style|form)\b|<[a-z]+( [\w-]+=\"[^\"]*\")* on\w+=", re.IGNORECASE
)


def saved(data, folder, name):
    (folder / name).write_bytes(data)
    return folder / name


@cache
def usual_input(folder):
    profile = profile_file(str(saved(SALES.encode(), folder, "usual.csv")))
    return {"name": "t.csv", "function": "net", "parameter": "path", "direct": True, "profile": profile}


def table(data, folder):
    """A file is described, loaded and compared, or else refused in words. It has not drifted from itself."""
    path, usual, use = str(saved(data, folder, "t.csv")), usual_input(folder), use_of([JOB])
    with warnings.catch_warnings(action="ignore"):
        list(describe(path, task="What is the amount that N has paid?"))
        with contextlib.suppress(ValueError):
            tables.load(path, tables.Reading(), 0, None, (), ())
    now = {**usual, "profile": json.loads(json.dumps(profile_file(path)))}
    compare(now, [[usual]], use), compare(usual, [[now]], use)
    assert not compare(now, [[now]], use).drift


def job(data, folder):
    """The drift guard can read any code that Python can."""
    source = data.decode(errors="replace")
    with warnings.catch_warnings(action="ignore"):
        try:
            compile(source, "job", "exec")
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return
        use_of([source])


def settings(data, folder):
    """As TOML, as `.env` and as a list of MCP servers."""
    text, path = data.decode(errors="replace"), saved(data, folder, "settings")
    for read in (lambda: from_toml(text, path), lambda: expanded(assignments(text)), lambda: read_servers(path)):
        with contextlib.suppress(InputError):
            read()
    variables_in(text)


def schema(data, folder):
    """Any JSON value gives valid Python."""
    try:
        root = json.loads(data)
    except (ValueError, RecursionError):
        return
    types = SchemaTypes(root)
    annotations = [types.annotation(field.schema, key) for key, field in types.fields(root).items()]
    compile("\n".join([types.definitions(), *annotations]), "stub", "exec", ast.PyCF_ONLY_AST)


def records(data, folder):
    """As a lessons export, which can then be exported again, and as questions about tables."""
    path = saved(data, folder, "records.jsonl")
    with contextlib.suppress(InputError):
        table_questions.cases(path)
    with contextlib.suppress(InputError):
        found = read_export(path)
        for old in folder.glob("memory.db*"):
            old.unlink()
        import_records(memory := Memory(folder / "memory.db"), found)
        json.loads(export_lessons(memory))


def words(data, folder):
    """Text that people type: a correction, an answer to be scored, or a skill's packages."""
    text = data.decode(errors="replace")
    is_typed(text[: len(text) // 2], [text]), sentences_like(text[:20], text), sounds_like_a_rule(text)
    assert denotation._are_same([text], [text])
    assert not any(entry.startswith("-") for entry in filter(None, map(as_requirement, split_packages(text))))


def report(data, folder):
    """Whatever a model or its code wrote, nothing in a report can act."""
    text = data.decode(errors="replace")
    pages = with_tables_laid_out(sanitizing.inert_html(text)), prose.render_markdown(text, lambda *_: ""), printed(text)
    assert not any(map(ACTIVE.search, pages))
    sanitizing.inert_svg(text)


def chart(data, folder):
    with contextlib.suppress(ValueError):
        plotly_charts.as_svg(data.decode(errors="replace"))


LESSON = {"text": "VAT is 21%.", "status": "taught", "always": True, "episodes": []}
SEEDS = {
    table: [
        SALES,
        'id,size,when\n1,"1,200 (3)",2026-01-01 10:00\n2,5 kg,1767225600\n2,-999,\n',
        '{"data": [{"amount": "5", "to": {"region": "N"}}, {"amount": null, "to": {}}]}',
    ],
    job: [
        JOB,
        "import sqlite3\nfor a, *b in sqlite3.connect(p).execute(f'select x from t where y = {n}'): d[a] += b[0]",
    ],
    settings: [
        '{"mcpServers": {"a": {"command": "x", "args": ["${HOME}"], "env": {"K": "${env:K:-v}"}}, /* b */ "b": {"url": "http://127.0.0.1/"}}}',
        'model-name = "openai/x"\nmax_steps = 3\nmount = ["a:ro"]\nprice = "1,2"\nheader = ["A: b"]\n',
        "A=1\nexport B='${A} x' # c\n",
    ],
    schema: [
        json.dumps(
            {
                "properties": {"a": {"$ref": "#/$defs/N"}, "b c": {"anyOf": [{"enum": [1, "x"]}, {"type": ["null"]}]}},
                "required": ["a"],
                "$defs": {
                    "N": {"title": "N", "description": "d", "properties": {"n": {"items": {"$ref": "#"}, "default": 1}}}
                },
            }
        )
    ],
    records: [
        json.dumps({"format": 2, "lessons": [LESSON]}),
        json.dumps({"table": "t", "csv": "a\n1", "questions": [{"id": 1, "question": "a?", "answers": ["1"]}]}),
    ],
    words: ['Never count "staff" orders, unless it\u2019s March 5, 1999 [1]. pypdf[full]>=5; os_name == "posix", -e x'],
    report: [
        '<table style="color:red"><tr><td onclick="x">1</td></tr></table><svg><a href="javascript:x"/></svg>\n\n'
        "| a | b |\n|---|--:|\n| [x](y) | ![i](p.png) |\n\n   a  b\n0  1  2\n"
    ],
    chart: [
        'Plotly.newPlot("id", [{"type": "bar", "x": ["a", "b"], "y": [1, 2], "name": "n"}, '
        '{"x": ["a"], "y": {"dtype": "i1", "bdata": "AQ=="}, "mode": "lines"}], {"title": {"text": "T"}, "barmode": "stack"})'  # noqa: E501
    ],
}
