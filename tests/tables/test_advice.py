"""A finding states a fact. Its code loses nothing."""

import io

import pandas as pd
import pytest
from reportlab.pdfgen import canvas


@pytest.mark.parametrize(
    "content",
    [
        "film,minutes\nAlien,117\nHeat,170\nTotal Recall,119\n",
        "car,price\na,9999\nb,8500\nc,9999\nd,12000\n",
        "site,unit\na,mW\nb,MW\nc,mW\nd,MW\n",
        "event,door\nopen,1\nopen,1\nshut,2\nopen,3\nshut,2\n",
        "id,n\n1,5\n2,6\n2,6\n3,7\n",
        "day,n\n03/04/2026,1\n05/04/2026,2\n",
        "item,size\na,1.2k\nb,300\nc,2M\n",
        "item,n\na,1\nb,2\nc,see note 3\n",
    ],
)
def test_there_is_no_code_where_there_are_two_readings(findings, content):
    assert findings(content)[1] == []


def test_code_for_a_column_of_numbers_and_text_keeps_both(findings):
    _, (code,) = findings([["item", "cost"], ["a", 500], ["b", "$1,000.00"]])
    assert eval(code, {"pd": pd, "df": pd.read_excel("t.xlsx")}).tolist() == [500, 1000]


def test_no_code_makes_a_number_of_a_closing_note(findings):
    _, codes = findings("day;item;cost\n2026-01-01;a;1,5\n2026-01-02;b;2,5\n2026-01-03;c;4,5\n\nend;end;page 2\n")
    assert [code for code in codes if "to_numeric" in code] == []


def test_subtotals_are_stated_as_sums_and_the_code_drops_only_them(findings):
    text, (code,) = findings("area,item,n\nN,a,1\nN,b,2\nN Total,,3\nS,a,4\nS,b,5\nS Total,,9\nGrand Total,,12\n")
    assert "'n' equals the sum of other rows" in text
    assert eval(code, {"df": pd.read_csv("t.csv")})["n"].tolist() == [1, 2, 4, 5]


def test_a_word_in_row_1001_is_seen(findings):
    text, _ = findings("item,n\n" + "a,1\nb,2\n" * 500 + "c,unknown\n")
    assert "['unknown'] (first in row 1,002)" in text


def test_types_are_named_as_they_are(findings):
    text, _ = findings([["box", "paid", "n"], ["007", True, 1], ["120", False, 2]])
    assert "'box' (digits), 'paid' (truth values), 'n' (numbers)" in text


def test_columns_are_named_as_the_advised_call_names_them(findings):
    text, (code,) = findings("item, cost\na, 1\nb, 2\n")
    assert list(eval(code, {"pd": pd})) == ["item", "cost"]
    assert "'item' (text), 'cost' (numbers)" in text


def test_titles_padded_with_separators_are_no_table(findings):
    text, _ = findings("Emissions,,\nin tonnes,,\n,,\nsector,2025,2026\nsteel,5,6\npaper,3,2\n")
    assert "tables" not in text


def test_ids_are_not_summed(findings):
    text, _ = findings("part_id,name\n" + "".join(f"{n},item {n}\n" for n in (1, 2, 3, 4, 5, 15)))
    assert "sum" not in text


def test_a_pdf_is_described(findings):
    page = canvas.Canvas(data := io.BytesIO())
    page.drawString(50, 700, "Invoice 17")
    page.save()
    text, _ = findings(data.getvalue(), "t.pdf")
    assert "a PDF of 1 page" in text
    assert "Invoice 17" in text


def test_a_title_that_is_code_stays_text(findings):
    _, (code,) = findings("item,\"x'] + [open('ran', 'w')] + ['\"\na,$1.50\nb,$2.50\n")
    assert eval(code, {"pd": pd, "df": pd.read_csv("t.csv")}).tolist() == [1.5, 2.5]
    with pytest.raises(FileNotFoundError):
        open("ran").close()


@pytest.mark.parametrize(
    ("task", "said"),
    [
        ("Who came after SMITH", "the column 'rider' has 'Ann Smith (GBR)'."),
        ("Did ann smith ride for lotus", "the column 'rider' has 'Ann Smith (GBR)', and 'team' has 'Team Lotus'."),
        ("Which team has the most points", None),
        ("Who has 3", None),
    ],
)
def test_the_cells_that_a_task_mentions_are_named_with_their_column(findings, task, said):
    text, _ = findings(
        "rider,team,points\nBo Li,The Most,3\nCy Day,Top 3 of the east coast,2\nAnn Smith (GBR),Team Lotus,1\n",
        task=task,
    )
    assert text.partition("Of what the task mentions, ")[2] == (said or "")


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [(["1.5", "\u22120.4", "2"], [1.5, -0.4, 2]), (["123 (48)", "97 (38)", "8.5[a]", "4"], [123, 97, 8.5, 4])],
)
def test_code_reads_a_printed_minus_and_a_number_before_a_note(findings, cells, numbers):
    _, (code,) = findings("town,size\n" + "".join(f"t{n},{cell}\n" for n, cell in enumerate(cells)))
    assert eval(code, {"pd": pd, "df": pd.read_csv("t.csv")}).tolist() == numbers
