"""An analyst's libraries work on both backends."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

from freeact_reflexion.sandbox import toolkit

LIBRARIES = """
import duckdb, jinja2, pandas as pd, pdfplumber, pypdf, xlwt
from reportlab.pdfgen.canvas import Canvas
frame = pd.DataFrame({'売上': [17]})
frame.to_parquet('a.parquet'); frame.to_excel('a.ods', index=False)
book = xlwt.Workbook(); sheet = book.add_sheet('a')
sheet.write(0, 0, '売上'); sheet.write(1, 0, 17); book.save('a.xls')
page = Canvas('a.pdf'); page.drawString(50, 50, '17'); page.save()
read = [pd.read_excel('a.ods'), pd.read_excel('a.xls', engine='calamine'), pd.read_parquet('a.parquet')]
print(all(map(frame.equals, [*read, duckdb.read_parquet('a.parquet').df()])))
print(pdfplumber.open('a.pdf').pages[0].extract_text(), pypdf.PdfReader('a.pdf').pages[0].extract_text().strip())
print(jinja2.Template('{{ 6 * 7 }}').render())
wide = duckdb.sql('select ' + ', '.join(f'{n} as column_{n}' for n in range(30)))
print(repr(wide).count('column_'))
"""
PLOT = """
import matplotlib.pyplot as plt, warnings
warnings.filterwarnings('error', 'Glyph')
plt.figure(figsize=(2, 1))
plt.title('売上 매출 销售额 銷售', weight='bold'); plt.xlabel('面積 $m^2$')
plt.savefig('plot.png')
"""


def test_the_data_extra_has_what_the_image_has():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    installed = {Requirement(text).name for text in project["dependencies"] + project["optional-dependencies"]["data"]}
    assert installed >= {*toolkit.DATA_PACKAGES, toolkit.FONT_PACKAGE}


async def test_an_analysts_tools_work(shared, run):
    assert (await run("import sys; print({'pandas', 'matplotlib'} & set(sys.modules))")).text == "set()"
    assert await toolkit.missing_tools(shared.executor) == []
    assert (await run(LIBRARIES)).text == "True\n17 17\n42\n30"

    drawn = await run(f"import seaborn; seaborn.set_theme()\n{PLOT}plt.show()")
    assert drawn.status == "ok"
    assert drawn.output == ""
    assert len(drawn.images) == 1

    figure = (
        "import plotly.graph_objects as go\nfig = go.Figure(go.Bar(x=['n'], y=frame['売上']), {'title': 'Sales'})\n"
    )
    shown = await run(f"{figure}fig.show(renderer='notebook')\nfig")
    assert shown.output == "\n".join(["Plotly figure: Sales\nbar: x = [n]; y = [17]"] * 2)
    assert ["Plotly.newPlot" in file.read_text() for file in shown.files] == [True, True]


async def test_a_script_has_the_font_too(shared, run):
    (shared.workdir / "plot.py").write_text(f"{PLOT}print('drawn')")
    assert (await run("!python plot.py")).text == "drawn"


async def test_scikit_learn_works_with_several_jobs(shared, run):
    source = """
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
print(cross_val_score(LinearRegression(), [[n] for n in range(6)], range(6), cv=2, n_jobs=2).round(6).tolist())
"""
    assert (await run(source)).text == "[1.0, 1.0]"
