"""`sessions export --report`: the page for a colleague."""

import asyncio
import base64
import io
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import plotly.express as px
import pytest
import turbohtml
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image
from support import ROOT, cli, code, why_no_native

from freeact_reflexion import CodeActAgent, InputError, ScriptedModel, execution_environment
from freeact_reflexion.sessions.export.formats import export_report
from freeact_reflexion.sessions.export.report.paths import path_remover
from freeact_reflexion.sessions.export.report.plotly_charts import as_svg
from freeact_reflexion.sessions.export.report.prose import render_markdown
from freeact_reflexion.sessions.export.report.sanitizing import inert_html, inert_svg
from freeact_reflexion.storage.workspace import Workspace

SECRET = "tok-9f8e7d6c5b4a39281716"
SCRIPT = "<script>alert(1)</script>"
ANSWER = f"# Result\n**North** leads. {SCRIPT}\n\n| region | total |\n|-|-|\n| North | 1,200 |"
RICH = f"""
from IPython.display import HTML, SVG
display(df.style.map(lambda value: "color: teal").set_caption("Styled"))
display(HTML('<style>h3 {{color: green}}</style><h3 onclick="f()">Shown once</h3>{SCRIPT}' + os.environ["MY_TOKEN"]))
display(SVG('<svg xmlns="http://www.w3.org/2000/svg"><text y="9">Drawn</text>{SCRIPT}</svg>'))
print(df)
import plotly.express as px
px.bar(df, x="region", y="total", title="Interactive").show()
px.box(df, y="total").show()
"""
PLOTS = """
import matplotlib.pyplot as plt
plt.figure(figsize=(2, 1)); plt.plot([1]); plt.savefig("shown.png"); plt.show()
plt.figure(figsize=(3, 1)); plt.plot([2]); plt.savefig("saved.png", dpi=100); plt.close()
"""


@dataclass
class Session:
    workspace: Workspace
    id: str
    said: str = ""
    html: str = ""

    def section(self, question):
        sections = turbohtml.parse(self.html).select("section")
        (found,) = (section for section in sections if section.select_one("h2").text.startswith(question))
        return found


async def play(root, sandbox):
    (mount := root / "clients").mkdir()
    load = f"""
import os, pandas as pd
df = pd.DataFrame({{"region": ["North", "東京都"], "total": [1200, 800]}})
print(os.getcwd(), os.environ["MY_TOKEN"], pd.__file__, "{mount}/a.csv", "{SCRIPT}")
"""
    replies = [
        *(code("FAILED_STEP"), code(load), code("df"), ANSWER),
        *(code("print('UNDONE_STEP')"), "UNDONE_ANSWER"),
        *(code(PLOTS), "![Shown](shown.png) ![Saved](saved.png) ![Remote](http://host.invalid/a.png)"),
        *(code(RICH), "Above."),
        *(code("print('FIRST_ATTEMPT')"), "FIRST_ANSWER", code("open('saved.png', 'w').write('other')"), "Right."),
        "FAILED_ANSWER",
    ]
    options = {"workspace_path": root / "workspace", "sandbox": sandbox, "env": {"MY_TOKEN": SECRET}}
    async with execution_environment(**options) as env:
        agent = CodeActAgent(ScriptedModel(replies, others=["Try again."] * 9), env.executor)
        await agent.run(f"Totals of {root}/workspace/files/sales.csv, with {SECRET}? {SCRIPT}").response()
        await agent.run("UNDONE_QUESTION").response()
        await agent.undo()
        await agent.run("Plots").response()
        await agent.run("Rich").response()
        await agent.run("Checked", check="grep -q other saved.png", attempts=2).response()
        await agent.run("FAILED_QUESTION", check="false", attempts=1).response()
        return Session(Workspace.at(root / "workspace"), agent.session)


@pytest.fixture(scope="module")
def session(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("report")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FREEACT_RECALL_MODEL", "off")
        session = asyncio.run(play(root, request.getfixturevalue("docker" if why_no_native() else "native")))
    result = cli("sessions", "export", "last", "--report", cwd=root)
    assert result.returncode == 0, result.stderr
    session.said, session.html = result.stdout, (root / f"report-{session.id}.html").read_text("utf-8")
    return session


def content_of(url):
    return base64.b64decode(url.partition(",")[2])


def live_parts(html):
    """The elements and attributes that could run, load or lead to anything."""
    found = []
    for element in turbohtml.parse(html).select("body *"):
        if element.tag in ("script", "style", "iframe", "object", "embed", "form", "link", "meta", "base", "set"):
            found.append(element.tag)
        for name in element.attrs:
            value = element.attr(name) or ""
            if name.startswith("on") or "javascript:" in value or "host.invalid" in value:
                found.append(f"{name}={value}")
    return found


def test_failed_and_undone_work_is_absent_and_the_author_is_told(session):
    assert [word for word in ("FAILED_", "UNDONE_", "FIRST_", "Try again") if word in session.html] == []
    assert len(turbohtml.parse(session.html).select("section")) == 4
    assert "Left out 2 turns: 1 undone, 1 failed." in session.said


def test_code_is_folded_and_a_printed_table_is_in_view(session):
    section = session.section("Totals")
    assert len(section.select("pre.code")) == 2
    assert len(section.select("details:not([open]) pre.code")) == 2
    assert "東京都" in section.select_one("section > .wide pre").text


def test_without_turbohtml_only_rich_output_is_left_out_and_the_author_is_told(session, here):
    source = "import sys; sys.modules['turbohtml'] = None; from freeact_reflexion.cli.main import main; main()"
    words = ["sessions", "export", "--report", "--output", "plain.html", "--workspace-path", session.workspace.root]
    said = subprocess.check_output([sys.executable, "-c", source, *words], text=True)
    html = (here / "plain.html").read_text("utf-8")
    assert "turbohtml" in said
    assert ".ipynb" in said
    assert "data:image/png" in html
    assert "東京都" in html
    assert "1,200</td>" in html
    assert live_parts(html) == []


def test_markdown_is_rendered(session):
    answer = session.section("Totals").select_one(".answer")
    assert answer.select_one("h3").text == "Result"
    assert answer.select_one("strong").text == "North"
    assert answer.select_one("td.number").text == "1,200"


def test_markup_in_a_question_an_output_or_an_answer_stays_text(session):
    section = session.section("Totals")
    assert [SCRIPT in section.select_one(part).text for part in ("h2", ".output", ".answer")] == [True] * 3
    assert live_parts(session.html) == []
    assert "default-src 'none'" in session.html


def test_secrets_and_the_hosts_folders_are_absent(session):
    text = turbohtml.parse(session.html).select_one("body").text
    private = (SECRET[-8:], str(session.workspace.root.parent), f"{sys.prefix}/")
    assert [part for part in private if part in text or part in session.html] == []
    assert "Totals of sales.csv" in text
    assert " clients/a.csv" in text


def test_each_plot_is_shown_once_as_its_turn_left_it(session):
    shown, saved = session.section("Plots").select("img")
    assert Image.open(io.BytesIO(content_of(shown.attr("src")))).format == "PNG"
    assert Image.open(io.BytesIO(content_of(saved.attr("src")))).size == (300, 100)


def test_styled_tables_html_svg_and_plotly_charts_are_shown(session):
    section = session.section("Rich")
    assert section.select_one("figure caption").text == "Styled"
    assert "teal" in section.select_one("figure td").attr("style")
    assert "green" in section.select_one("figure h3").attr("style")
    drawing, chart = (content_of(image.attr("src")).decode() for image in section.select("figure img"))
    assert "".join(ElementTree.fromstring(drawing).itertext()) == "Drawn"
    assert "Interactive" in chart


def test_the_text_that_the_model_got_for_rich_output_is_folded(session):
    (printed,) = session.section("Rich").select("section > .wide pre")
    assert printed.text.split() == ["region", "total", "0", "North", "1200", "1", "東京都", "800"]


def test_a_chart_that_cannot_be_drawn_is_marked_and_the_author_is_told(session):
    assert len(session.section("Rich").select(".missing")) == 1
    assert ".html is not shown: only a simple" in session.said


def test_each_answer_says_whether_it_was_verified(session):
    assert session.section("Checked").select_one(".outcome").text == "Verified by a check"
    assert session.section("Rich").select_one(".outcome").text == "Unverified"


@pytest.mark.parametrize(("name", "cause"), [("a.pdf", "has to end in .html"), ("file/a.html", "Cannot write")])
def test_a_wrong_target_is_refused(session, here, name, cause):
    (here / "file").touch()
    with pytest.raises(InputError, match=cause):
        export_report(session.workspace, session.id, name)


@pytest.mark.parametrize("archive", sorted(ROOT.glob("tests/release/workspace-*.tar.gz")), ids=lambda path: path.name)
def test_a_session_of_an_earlier_release_is_reported(archive, here):
    with tarfile.open(archive) as opened:
        opened.extractall(here, filter="tar")
    result = cli("sessions", "export", "last", "--report", "--output", "march_sales.html")
    assert result.returncode == 0, result.stderr
    page = turbohtml.parse((here / "march_sales.html").read_text("utf-8"))
    assert page.select_one("h1").text == "March sales"
    assert page.select_one(".answer").text.strip() == "It is 3."
    assert "[Image" not in page.select_one("body").text


MARKUP = [
    *(SCRIPT, "<img src=x onerror=f()>", '<img src="http://host.invalid/a">', '<a href="javascript:f()">a</a>'),
    *("<style>", "</style>", "p {background: url(http://host.invalid/a)}", "@import 'http://host.invalid/a';"),
    "<p style=\"background: image-set('http://host.invalid/a' 1x)\">",
    *('<link rel=stylesheet href="http://host.invalid/a">', '<meta http-equiv="refresh" content="0">', "<form>"),
    *("<svg onload=f()>", "</svg>", '<image href="http://host.invalid/a"/>', "<foreignObject>", "<iframe>", "<set/>"),
    *("<table>", "<td>", "</figure>", "<!--", "<p>", "&nbsp;", "[a](javascript:f())", "![a](http://host.invalid/a)"),
]


@given(st.lists(st.sampled_from(MARKUP), max_size=8).map("".join))
def test_no_markup_stays_live(markup):
    assert live_parts(f"<body>{inert_html(markup)}") == []
    assert live_parts(f"<body>{render_markdown(markup, lambda *_: '')}") == []
    drawing = content_of(inert_svg(f"<svg>{markup}</svg>")).decode()
    assert live_parts(drawing) == []
    assert ElementTree.fromstring(drawing).tag.endswith("svg")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/srv/job/files/a.csv", "a.csv"),
        ("in /srv/job/files.", "in .."),
        ("/srv/job/outputs/1/a.png", "a.png"),
        ("/srv/jobs/a.csv", "/srv/jobs/a.csv"),
        ("/home/ann/a.csv", "~/a.csv"),
        ("GET /api/v1/orders", "GET /api/v1/orders"),
        ("https://host.invalid/home/ann", "https://host.invalid/home/ann"),
    ],
)
def test_only_the_authors_folders_are_shortened(text, expected, monkeypatch):
    monkeypatch.setenv("HOME", "/home/ann")
    assert path_remover(Path("/srv/job"), Path("/srv/job/files"), text)(text) == expected


SALES = pd.DataFrame({"month": ["2026-04", "2026-01", "2026-01"], "kind": ["a", "a", "b"], "n": [1, 2, 4]})


@pytest.fixture
def redraw(monkeypatch):
    """Gives the axes that a plotly figure is drawn on."""
    drawn = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: drawn.append(figure.axes[0]))
    return lambda figure: as_svg(figure.to_html(include_plotlyjs=False)) or drawn[-1]


@pytest.mark.parametrize(
    ("mode", "bars"), [("relative", [(0, 1), (0, 2), (2, 4)]), ("group", [(0, 1), (0, 2), (0, 4)])]
)
def test_redrawn_bars_have_plotlys_heights(redraw, mode, bars):
    axes = redraw(px.bar(SALES, x="month", y="n", color="kind", barmode=mode))
    assert [(bar.get_y(), bar.get_height()) for bar in axes.patches] == bars
    assert axes.patches[0].get_x() > axes.patches[1].get_x()


def test_redrawn_lines_and_pies_have_plotlys_values(redraw):
    lines = redraw(px.line(SALES, x="month", y="n", color="kind")).lines
    assert [(line.get_label(), list(line.get_ydata())) for line in lines] == [("a", [1, 2]), ("b", [4])]
    labels = redraw(px.pie(SALES, names="kind", values="n")).texts
    assert {label.get_text() for label in labels} == {"a", "42.9%", "b", "57.1%"}


@pytest.mark.parametrize(
    "make",
    [
        lambda: px.area(SALES, x="month", y="n"),
        lambda: px.bar(SALES, x="month", y="n", facet_col="kind"),
        lambda: px.scatter(SALES, x="month", y="n", size="n"),
        lambda: px.line(SALES, y="n").update_xaxes(tickvals=[0], ticktext=["first"]),
    ],
    ids=["area", "facets", "bubbles", "own ticks"],
)
def test_a_chart_that_would_come_out_differently_is_not_redrawn(redraw, make):
    with pytest.raises(ValueError, match="only a simple"):
        redraw(make())
