"""A large file is parsed by pandas and judged by a sample. It gives what reading every row gives."""

import pandas as pd
import pytest

from freeact_reflexion.sandbox.guest.profiling import readers

COUNT = 12_000
LINES = [f"{n},area {n % 7},{n % 997 + 0.25},{n % 9 + 1}" for n in range(COUNT)]
TOTAL = sum(n % 997 + 0.25 for n in range(COUNT))


@pytest.mark.parametrize(
    ("place", "line"),
    [
        (0, ""),
        (9_001, "007,area 1,5.25,2"),
        (9_001, "9,area 1,unknown,2"),
        (9_001, "9,area 1,ask Ann,2"),
        (9_001, '9,area 1,"1,005.25",2'),
        (9_001, "9,NA,5.25,"),
        (9_001, '9,"two\nlines",5.25,2'),
        (9_001, "order_id,area,amount,n"),
        (9_001, "# checked up to here"),
        (COUNT, f",Total,{TOTAL},"),
        (COUNT, "\nSource: our books"),
    ],
)
def test_one_odd_row_is_treated_as_in_a_small_file(load, monkeypatch, place, line):
    text = "\n".join(["Orders", "", "order_id,area,amount,n", *LINES[:place], line, *LINES[place:]]) + "\n"
    plainly = load(text)
    monkeypatch.setattr(readers, "MAX_PLAINLY_READ_BYTES", 1000)
    quickly = load(text)
    pd.testing.assert_frame_equal(quickly, plainly)
    assert quickly.attrs["guesses"] == plainly.attrs["guesses"]


def test_a_late_row_with_too_many_cells_is_refused(load, monkeypatch):
    monkeypatch.setattr(readers, "MAX_PLAINLY_READ_BYTES", 1000)
    with pytest.raises(ValueError, match="row 12002 "):
        load("\n".join(["order_id,area,amount,n", *LINES, "1,north, east,5,2"]))


def test_a_finding_sees_one_word_among_many_numbers_and_says_that_it_sampled(findings):
    text, _ = findings("\n".join(["order_id,area,amount,n", *LINES * 3, "9,area 1,unknown,2", *LINES]))
    assert "['unknown'] (first in row 36,002)" in text
    assert "from a sample" in text
