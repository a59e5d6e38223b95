"""Wide tables, wide characters, progress bars and resizes."""

import contextlib
import io
import re
import sys
import termios
import threading

import pandas as pd
import pyte
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.console import Console
from support import PROGRAM, wait_until
from support.terminal import Terminal

from freeact_reflexion import events as e
from freeact_reflexion.cli.terminal.printing import print_table
from freeact_reflexion.cli.terminal.render import Renderer
from freeact_reflexion.cli.terminal.screen import Screen
from freeact_reflexion.common.printed_tables import fit_tables
from freeact_reflexion.common.text import as_on_screen

VALUES = [[f"{(row + 1) * 1_234_567.89 + month:,.2f}" for month in range(14)] for row in range(3)]
FRAME = pd.DataFrame(VALUES, ["North", "東京都", "South"], [f"month_{number}" for number in range(14)])
NESTED_BARS = [
    "\router 0/2",
    *("\n", "\rinner 0/2", "\x1b[A", "\n", "\rinner 1/2", "\x1b[A", "\n", "\r         ", "\x1b[A", "\router 1/2"),
    *("\n", "\rinner 0/2", "\x1b[A", "\n", "\r         ", "\x1b[A", "\router 2/2", "\router 2/2", "\n"),
]


def shown(events, columns):
    """The lines that these events leave, none of them yet wrapped by a terminal."""
    file = io.StringIO()
    renderer = Renderer(Screen(Console(file=file, width=columns, force_terminal=True)), replaying=True)
    for event in events:
        renderer(event)
    renderer.flush()
    return as_on_screen(file.getvalue()).splitlines()


def rows_named(name, lines):
    return [value for line in lines if name in line for value in line.partition(name)[2].split()]


@pytest.mark.parametrize("columns", [40, 80, 200])
def test_a_wide_table_keeps_every_value_beside_its_rows_name(columns):
    rows = [["", *FRAME], ["--:"] * 15, *FRAME.itertuples()]
    markdown = "".join(f"|{'|'.join(row)}|\n" for row in rows)
    printed = f"{FRAME.to_string()}\n"
    in_pieces = [e.OutputChunk(printed[start : start + 150]) for start in range(0, len(printed), 150)]
    for events in ([e.TextChunk(markdown)], in_pieces):
        lines = shown(events, columns)
        assert max(map(cell_len, lines)) <= columns
        assert [rows_named(name, lines) for name in FRAME.index] == VALUES
        widths = [[cell_len(line) for line in lines if name in line] for name in FRAME.index]
        assert widths[0] == widths[1]


@given(st.lists(st.lists(st.text("ab 1漢🎉", max_size=45), min_size=3, max_size=3), min_size=1), st.integers(20, 90))
def test_no_character_of_a_markdown_table_is_lost(rows, columns):
    text = "|x|y|z|\n|-|-|-|\n" + "".join(f"|x|{row[1]}|{row[2]}|\n" for row in rows)
    lines = shown([e.TextChunk(text)], columns)
    assert max(map(cell_len, lines)) <= columns
    assert [sum(line.count(mark) for line in lines) for mark in "ab1漢🎉"] == list(map(text.count, "ab1漢🎉"))


@given(st.lists(st.text("a  -漢", min_size=12, max_size=12), max_size=4), st.integers(1, 14))
def test_fitting_printed_text_loses_no_word(lines, width):
    text = "\n".join(lines)
    assert set(fit_tables(text, width).split()) == set(text.split())


def test_printed_lines_that_are_no_table_are_left_alone():
    text = "\n".join(f"INFO read the file number {number} of the nine that were given" for number in range(3))
    assert fit_tables(text, 20) == text


def test_a_heading_a_picture_and_a_break_in_a_cell():
    lines = shown([e.TextChunk("# Sales\n![Trend](my%20plot.png)\n\n|a|\n|-|\n|one<br>two|")], 200)
    assert [line for line in lines if line] == ["Sales", "Trend (my plot.png)", "a", "───", "one", "two"]


def test_nested_progress_bars_leave_one_line_for_user_and_model():
    assert shown([*map(e.OutputChunk, NESTED_BARS), e.OutputChunk("done\n")], 80) == ["│ outer 2/2", "│ done"]
    assert as_on_screen("".join(NESTED_BARS)).split() == ["outer", "2/2"]


def test_a_finished_progress_bar_is_printed_once_the_next_one_moves():
    file = io.StringIO()
    renderer = Renderer(Screen(Console(file=file)))
    for text in ("\rfirst 1/2", "\rfirst 2/2\n", "\rsecond 0/2", "\rsecond 1/2"):
        renderer(e.OutputChunk(text))
    assert file.getvalue() == "│ first 2/2\n"


def test_the_passing_line_shows_the_end_of_wide_text():
    terminal, file = pyte.Screen(40, 5), io.StringIO()
    with Screen(Console(file=file, width=40, force_terminal=True, _environ={})).in_use() as screen:
        screen.busy("漢字" * 50 + " the end")
        screen.line("output")
        pyte.Stream(terminal).feed(file.getvalue().replace("\n", "\r\n"))
    assert terminal.display[1].rstrip().endswith("字 the end")
    assert not terminal.display[2].strip()


def test_a_list_lines_up_after_wide_characters(capsys):
    print_table([("売上", "first"), ("sales", "second")], "")
    assert capsys.readouterr().out == "売上   first\nsales  second\n"


@pytest.fixture
def held_reply(provider):
    """The flags for a model whose every reply waits until the event is set."""
    go_on = threading.Event()
    yield provider.play(lambda body: go_on.wait(30) and f"Reply {len(provider.actions)}."), go_on
    go_on.set()


def test_a_paste_during_a_turn_steers_it_as_one_message(held_reply, provider, kind):
    flags, go_on = held_reply
    terminal = Terminal([*PROGRAM, *flags, "--sandbox", kind])
    with contextlib.closing(terminal.process):
        terminal.say("Go.", "working")
        assert terminal.raw.rfind(b"\x1b[?2004h") > terminal.raw.rfind(b"\x1b[?2004l")
        wait_until(lambda: provider.actions)
        terminal.process.send("\x1b[200~one\r/two\x1b[201~\r")
        terminal.sees("> one\n/two")
        go_on.set()
        terminal.sees("unverified")
        assert provider.actions[1]["messages"][-1]["content"].endswith("\none\n/two")
        assert "working" not in terminal.text
        terminal.at_prompt()
        terminal.process.sendeof()
        terminal.sees("To go on later")
        assert termios.tcgetattr(terminal.process.child_fd)[3] & termios.ECHO


def test_a_window_that_gets_narrower_is_left_with_one_prompt(held_reply, kind):
    flags, go_on = held_reply
    terminal = Terminal([*PROGRAM, *flags, "--sandbox", kind], columns=200, TERM_PROGRAM="one that wraps")
    with contextlib.closing(terminal.process):
        terminal.at_prompt()
        terminal.process.send("word " * 30 + "end")
        terminal.sees("end")
        terminal.rewrap(80)
        wait_until(lambda: re.search(r"^  .*end$", terminal.text, re.MULTILINE))
        assert terminal.text.count("> word") == 1
        terminal.process.send("\r")
        terminal.sees("working")
        go_on.set()
        terminal.sees("unverified")
        assert terminal.text.startswith("· Actions are")
        assert "\n· Working in" in terminal.text
        assert "\n· Say what you want done. /help lists the commands.\n\n> word" in terminal.text


def test_a_window_that_gets_narrower_is_left_with_no_piece_of_the_passing_line():
    program = """
from rich.console import Console
from freeact_reflexion.cli.terminal.screen import Screen
with Screen(Console()).in_use() as screen:
    screen.line("before")
    screen.busy("passing " * 30)
    input()
    screen.line("after")
print("over")
"""
    terminal = Terminal([sys.executable, "-c", program], columns=200)
    with contextlib.closing(terminal.process):
        terminal.sees("passing", 20)
        terminal.rewrap(50)
        terminal.process.send("\r")
        terminal.sees("over")
        assert terminal.text == "before\nafter\nover"


def test_a_streamed_reply_has_one_blank_line_between_its_blocks():
    text = "Before.\n\n|a|\n|-|\n|1|\n\n- item\n\n> quote\n\n```sql\nselect 1\n```\n\nAfter."
    assert "\n\n\n" not in "\n".join(shown(map(e.TextChunk, text), 80))


SALES = pd.DataFrame(
    {"region": ["North", "東京都", "North"], "product": ["tea", "tea", "コーヒー"], "n": [1e6, 2e6, 3e6]}
)


@pytest.mark.parametrize(
    "table", [SALES, SALES.groupby("region").n.sum(), SALES.groupby(["region", "product"]).n.sum().rename("amount")]
)
def test_what_pandas_prints_lines_up_after_wide_characters(table):
    lines = fit_tables(str(table), 80).split("\n")
    assert len({cell_len(line) for line in lines if line.endswith(".0")}) == 1
    assert " ".join(lines).split() == str(table).split()


def test_columns_that_are_one_space_apart_line_up_each_by_itself():
    lines = fit_tables(str(SALES), 80).split("\n")
    assert len({cell_len(re.match(r".*(region|North|東京都)", line)[0]) for line in lines}) == 1


@pytest.mark.parametrize("style", ["pipe", "psql", "simple_outline", "ragged"])
def test_a_wide_table_with_rules_is_split_between_its_columns(style):
    ragged = "\n".join(f"| {' | '.join(row)}" for row in FRAME.itertuples())
    text = ragged if style == "ragged" else FRAME.to_markdown(tablefmt=style, disable_numparse=True)
    lines = fit_tables(text, 80).split("\n")
    assert max(map(cell_len, lines)) <= 80
    assert [rows_named(name, [re.sub("[|│]", " ", line) for line in lines]) for name in FRAME.index] == VALUES


@given(st.lists(st.lists(st.text("ab 漢", max_size=9), min_size=3, max_size=3), max_size=4), st.integers(1, 30))
def test_fitting_a_table_with_rules_loses_no_word(rows, width):
    text = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    assert set(fit_tables(text, width).split()) == set(text.split())


def test_a_tree_of_files_is_no_table():
    text = f"│   │   ├── {'long' * 30}\n│   │   └── short"
    assert fit_tables(text, 80) == text


def test_a_notice_wraps_but_a_path_in_it_stays_whole():
    path = "/data/売上" + "/folder" * 12
    lines = shown([e.Notice(f"{'漢字' * 30} is kept in {path}.")], 40)
    assert lines[-1] == f"  {path}."
    assert max(map(cell_len, lines[:-1])) <= 40
