"""What is displayed reaches the user as a file, and the model as text."""

import hashlib
import html
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import cli, code

from freeact_reflexion import execution_environment
from freeact_reflexion.common.masking import Masker
from freeact_reflexion.sandbox import displayed_files
from freeact_reflexion.sandbox.guest.runtime.markup import text_of
from freeact_reflexion.skills.replays import Replay, Trial, output_digest
from freeact_reflexion.storage.workspace import Workspace

SECRET = "tok-9f8e7d6c5b4a39281706"
WIDE = "import pandas as pd\nwide = pd.DataFrame({f'column_{n}': range(60) for n in range(30)})\n"
# What the first release printed for the first row of that table, and for HTML.
AS_FIRST_RELEASE = (
    "column_0  column_1  column_2  column_3  column_4  column_5  column_6  \\\n"
    "0         0         0         0         0         0         0         0   \n"
    "\n"
    "   column_7  column_8  column_9  ...  column_20  column_21  column_22  \\\n"
    "0         0         0         0  ...          0          0          0   \n"
    "\n"
    "   column_23  column_24  column_25  column_26  column_27  column_28  column_29  \n"
    "0          0          0          0          0          0          0          0  \n"
    "\n"
    "[1 rows x 30 columns]\n"
    "<IPython.core.display.HTML object>"
)


@pytest.fixture(scope="module")
async def one(native, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rich")
    async with execution_environment(workspace_path=folder, sandbox=native, env={"TOKEN": SECRET}) as env:
        await env.executor.execute("from IPython.display import HTML, SVG")
        yield env.executor


async def test_html_and_svg_are_saved_and_read_out(one):
    source = """
display(HTML('<style>b {}</style><h1>売上</h1><p>a &lt; <b>b</b></p><script>x</script>'))
SVG('<svg xmlns="http://www.w3.org/2000/svg"><text>north</text><text>17</text></svg>')
"""
    result = await one.execute(source)
    page, drawing = result.files
    assert result.output == "売上\na < b\nnorth\n17"
    assert '<meta charset="utf-8">\n<style>b {}</style><h1>売上</h1>' in page.read_text()
    assert (drawing.suffix, drawing.read_text()[:4]) == (".svg", "<svg")
    assert [remark.text for remark in result.remarks] == [f"[Saved for the user: {path}]" for path in result.files]


async def test_a_styled_table_is_saved_and_a_plain_one_is_not(one):
    plain = await one.execute(
        "import pandas as pd\nframe = pd.DataFrame({'share': [0.25]}, ['n'])\ndisplay(frame)\nframe"
    )
    assert not plain.files
    assert not (await one.execute("len?")).files
    styled = await one.execute("frame.style.format('{:.0%}').highlight_max()")
    assert styled.output == "| | share\n| n | 25%"
    assert "background-color: yellow" in styled.files[0].read_text()


async def test_a_file_holds_no_secret_and_outlasts_a_crash(one):
    result = await one.execute("import os\ndisplay(HTML(os.environ['TOKEN']))\nos._exit(1)")
    await one.execute("from IPython.display import HTML, SVG")
    assert result.status == "died"
    assert result.files[0].read_text().endswith("[secret TOKEN]")


async def test_files_over_the_limits_are_reported(one):
    many = await one.execute("for n in range(203): display(HTML('x'))")
    assert len(many.files) == 200
    assert many.text.endswith(
        "[190 more files are in the same folder]\n[3 files were not saved: they are over the limit]"
    )
    large = await one.execute("HTML('<script>' + 'x' * 17_000_000 + '</script>end')")
    assert not large.files
    assert large.text.startswith("[file not saved: ")


@pytest.mark.parametrize("content", [{"suffix": "/../x.py", "text": ""}, {"suffix": ".html", "text": ["x"]}])
def test_the_host_saves_nothing_but_html_and_svg(here, content):
    with pytest.raises(TypeError):
        displayed_files.DisplayedFiles(here, Masker()).add(content)


@settings(max_examples=40)
@given(st.lists(st.lists(st.text("a<>&\"'売1", min_size=1), min_size=1, max_size=4), min_size=1, max_size=4))
def test_the_text_of_a_table_has_each_cell_in_its_row(rows):
    body = "".join("<tr>" + "".join(f"\n<td><p>{html.escape(cell)}</p></td>" for cell in row) for row in rows)
    assert text_of(f"<table>{body}</table>").splitlines() == ["| " + " | ".join(row) for row in rows]


def test_cells_below_and_beside_a_spanning_one_stay_in_their_columns():
    rows = "<tr><th rowspan=2>n<th colspan=2>year<th>sum<tr><td>1<td>2<td>3<tr><th>s<td>4<td>5<td>9"
    assert text_of(f"<table>{rows}</table>").splitlines() == ["| n | year | | sum", "| | 1 | 2 | 3", "| s | 4 | 5 | 9"]


async def test_json_and_formulas_are_read_out(one):
    result = await one.execute("from IPython.display import JSON, Latex\ndisplay(JSON({'売上': 17}), Latex('$x$'))")
    assert result.text == '{"売上": 17}\n$x$'


async def test_a_wide_table_shows_every_column_also_when_it_is_cut(one):
    result = await one.execute(f"{WIDE}print(wide)")
    assert result.log
    assert result.text.splitlines()[0].split() == [f"column_{n}" for n in range(30)]
    assert "column_15" in (await one.execute("import polars\npolars.DataFrame(wide.head(1).to_dict('list'))")).text


async def test_a_case_that_the_first_release_stored_still_passes(one, here):
    call = f"{WIDE}from IPython.display import HTML\nprint(wide.head(1))\nHTML('<b>x</b>')"
    as_stored = Replay(call, hashlib.sha256(AS_FIRST_RELEASE.encode()).hexdigest())
    async with one.trial() as sandbox:
        trial = Trial(sandbox, Workspace.at(here), None)
        await trial.begin()
        assert await trial.repeat(as_stored) == (True, "")
        await trial.begin()
        result, new = await trial.record(call, {})
        assert output_digest(result) != as_stored.output
        await trial.begin()
        assert await trial.repeat(new) == (True, "")


def test_a_displayed_file_is_named_to_the_user_and_read_to_the_model(native, provider):
    flags = provider.play(code("display({'text/html': '<p>6 &times; 7</p>'}, raw=True)"), "Done.")
    result = cli("run", "Show.", "--json", "--sandbox", native, *flags)
    (file,) = json.loads(result.stdout)["steps"][0]["files"]
    assert "<p>6 &times; 7</p>" in Path(file).read_text()
    assert Path(file).name in result.stderr
    assert "6 \N{MULTIPLICATION SIGN} 7" in json.dumps(provider.actions[-1], ensure_ascii=False)
