"""However a table is saved, it loads as the same table."""

import csv
import io

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

NAMES = st.sampled_from(["Ann Lee", "Lee, Bo", 'the "Inn"', "a;b", "Köln", "two\nlines", "O'Hara", "x|y", "NA"])
CENTS = st.integers(-(10**10), 10**10)


def amount(cents, marks):
    return f"{abs(cents) / 100:,.2f}".translate(str.maketrans(",.", marks))


@given(
    st.lists(st.tuples(NAMES, CENTS), min_size=1, max_size=12),
    st.sampled_from(",;\t|"),
    st.sampled_from([",.", ".,", " ,"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([[], [["Report for March"], []], [[], []]]),
    st.sampled_from([[], [[]], [[], ["Source: our books"]]]),
)
def test_the_way_of_saving_makes_no_difference(load, records, separator, marks, encoding, end, quoting, above, below):
    body = [[name, "2026-03-01", "-" * (cents < 0) + amount(cents, marks)] for name, cents in records]
    writer = csv.writer(text := io.StringIO(), delimiter=separator, lineterminator=end, quoting=quoting)
    writer.writerows([*above, ["name", "day", "amount"], *body, *below])
    frame = load(text.getvalue().encode(encoding))
    assert list(zip(frame["name"], frame["amount"], strict=True)) == [(name, cents / 100) for name, cents in records]


@given(st.text('ab1,;." \t\n-#', max_size=60))
def test_any_text_is_loaded_or_refused_with_a_cause(load, text):
    try:
        outcome = load(text)
    except ValueError as error:
        outcome = str(error)
    causes = ("is empty", "is not closed", "more cells than the header")
    assert isinstance(outcome, pd.DataFrame) or any(cause in outcome for cause in causes)


@given(
    st.lists(CENTS, min_size=1, max_size=5),
    st.sampled_from([",.", ".,", " ,", "'.", "\u00a0,"]),
    st.sampled_from(["${}", "{} €", "EUR {}", "{} kWh", "{}%"]),
    st.sampled_from(["-{}", "({})", "{}-"]),
)
def test_the_advised_code_gives_back_the_amounts_however_they_are_written(findings, cents, marks, unit, minus):
    cells = [(minus if n < 0 else "{}").format(unit.format(amount(n, marks))) for n in cents]
    table = pd.DataFrame({"item": "tea", "n": cells})
    _, (code,) = findings(table.to_csv(index=False))
    assert list(eval(code, {"pd": pd, "df": table})) == [n / 100 for n in cents]
