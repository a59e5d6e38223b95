"""Whatever code, a check or a model wrote stays text in a Markdown or notebook export."""

import json

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support import cli, code

from freeact_reflexion.common.text import fenced
from freeact_reflexion.sessions.export.markdown import inert

SCRIPT = "<script>alert(1)</script>"
PIECES = [
    SCRIPT,
    "<img src=x>",
    "![a](http://a/b)",
    "[a](javascript:b)",
    "```",
    "~~~",
    "`",
    "\n",
    "\n\n",
    "- ",
    "> ",
    "|",
    "a",
]


def live_markup(markdown):
    parser = MarkdownIt("commonmark").enable("table")
    parser.validateLink = lambda url: True
    html = parser.render(markdown)
    return [mark for mark in ("<script", "<img", 'href="javascript') if mark in html]


async def test_output_an_answer_and_a_checks_evidence_are_not_live(backend, agent, here):
    worker = agent(code(f"print({SCRIPT!r})"), f"It printed {SCRIPT}", others=[f"Do not print {SCRIPT}."])
    await worker.run(f"Print {SCRIPT}", check="cat; false", attempts=1).response()
    for name in ("s.md", "s.ipynb"):
        assert cli("sessions", "export", "last", "--output", name).returncode == 0
    assert (here / "s.md").read_text().count(SCRIPT) >= 5
    assert not live_markup((here / "s.md").read_text())
    cells = json.loads((here / "s.ipynb").read_text())["cells"]
    assert not any(live_markup(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_no_text_makes_itself_or_the_next_output_live(text):
    assert not live_markup(f"{inert(text)}\n\n{fenced(SCRIPT, 'text')}")


def test_ordinary_markdown_is_left_as_it_is():
    text = "**3 < 4**, see [this](https://example.org) and `<b>`:\n\n```html\n<b>\n```"
    assert inert(text) == text
