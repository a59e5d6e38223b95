"""`load_table` is right, or says why not."""

import datetime
import gzip
import json
import runpy
import sys
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
import xlwt
from support import ROOT

RUSSIAN = "\n".join(["город;сумма", "Москва;10", "Казань;20"])
JAPANESE = "都市,金額\n東京,10\n大阪,20\n"


def rows(frame):
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def said(frame):
    return "; ".join(frame.attrs["guesses"])


def test_a_name_that_merely_holds_id_or_no_is_no_id(load):
    frame = load("Customer,Amount paid,Yes,No\nA,120.5,51.5,40.25\nB,80,48.5,44.5\n")
    assert rows(frame) == [["A", 120.5, 51.5, 40.25], ["B", 80, 48.5, 44.5]]
    assert rows(load("Invoice no,customerId,paid\n1,2,3\n4,5,6\n"))[0] == ["1", "2", 3]


def test_a_table_without_a_header_keeps_its_first_row(load):
    text = "2026-01-03,north,17\n2026-01-04,south,23\n2026-01-05,north,31\n"
    assert load(text)["column_3"].tolist() == [17, 23, 31]
    assert "no header" in said(load(text))
    assert load(text, names=["day", "area", "n"])["n"].sum() == 71


@pytest.mark.parametrize(
    ("content", "columns", "count"),
    [
        (
            ",,2024,2025\nnorth,tea,10,12\nsouth,tea,7,9\nsouth,coffee,3,4\n",
            ["column_1", "column_2", "2024", "2025"],
            3,
        ),
        ("area,Q1,,Q2,\n,in,out,in,out\nn,1,2,3,4\ns,5,6,7,9\n", ["area", "Q1 in", "Q1 out", "Q2 in", "Q2 out"], 2),
        ("Sales\nMarch 2026\n\narea,n\nn,1\ns,2\n\nSource: our books\n", ["area", "n"], 2),
        ("area,n,n\nn,1,2\ns,3,4\n", ["area", "n", "n_3"], 2),
    ],
)
def test_the_header_is_found(load, content, columns, count):
    frame = load(content)
    assert (list(frame), len(frame)) == (columns, count)


def test_every_row_that_is_left_out_is_named(load):
    frame = load("Sales\n\narea,n\nn,1\ns,2\narea,n\ne,4\n\n* provisional\n")
    assert frame["n"].tolist() == [1, 2, 4]
    assert all(f"row {number} " in said(frame) for number in (1, 6, 9))


def test_lists_of_codes_stay_text(load):
    assert load('name,codes\na,"358,18"\nb,"1,340"\nc,"44,1481"\n')["codes"].tolist() == ["358,18", "1,340", "44,1481"]


@pytest.mark.parametrize(
    ("text", "encoding", "first"),
    [
        (RUSSIAN, "cp1251", "Москва"),
        (JAPANESE, "shift_jis", "東京"),
        (JAPANESE, "utf-16", "東京"),
        ("name,n\nPeña,3\n", "cp1252", "Peña"),
        ("item,price\nSão Tomé tea,£5\n", "cp1252", "São Tomé tea"),
    ],
)
def test_the_encoding_is_guessed_and_stated(load, text, encoding, first):
    frame = load(text.encode(encoding))
    assert frame.iloc[0, 0] == first
    assert "the encoding is" in said(frame)


def test_a_given_encoding_overrules_the_guess(load):
    assert load("miasto,n\nŁódź,1\n".encode("cp1250"), encoding="cp1250").iloc[0, 0] == "Łódź"
    with pytest.raises(ValueError, match="Pass the right encoding="):
        load(RUSSIAN.encode("cp1251"), encoding="utf-8")


def test_subtotals_are_not_counted_twice(load):
    frame = load("area,item,n\nN,a,1\nN,b,2\nN Total,,3\nS,a,4\nS,b,5\nS Total,,9\nGrand Total,,12\n")
    assert frame["n"].sum() == 12
    assert all(label in said(frame) for label in ("N Total", "S Total", "Grand Total"))


def test_a_film_called_total_is_data(load):
    assert len(load("film,minutes\nAlien,117\nHeat,170\nTotal Recall,119\n")) == 3


def test_a_quote_behind_a_backslash_is_part_of_its_cell(load):
    assert rows(load('name,cm\n"Ann \\"Tall\\" Lee, jr",180\nBo,170\n'))[0] == ['Ann "Tall" Lee, jr', 180]


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ('a,b\n1,2\n"x,3\ny,4\n', "t.csv", "quote that opens in line 3"),
        ("a,b\nx,2\nLee, Ann,3\ny,4\n", "t.csv", "row 3 .* more cells"),
        ("", "t.csv", "it is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "t.csv", "binary"),
        ('{"a": 1}\n{"a": \n', "t.jsonl", "line 2"),
        (b"PK\x03\x04 cut short", "t.xlsx", "t.xlsx was not loaded"),
        (b"\xd0\xcf\x11\xe0 cut short", "t.xls", "t.xls was not loaded"),
    ],
)
def test_a_refusal_names_the_cause(load, content, name, cause):
    with pytest.raises(ValueError, match=cause):
        load(content, name)


def test_other_formats_give_the_same_table(load, load_table):
    table = pd.DataFrame({"area": ["north", "south"], "n": [1.5, 2.0]})
    table.to_excel("t.ods", index=False)
    table.to_parquet("t.parquet")
    book = xlwt.Workbook()
    sheet = book.add_sheet("s")
    for number, row in enumerate([list(table), *rows(table)]):
        for place, cell in enumerate(row):
            sheet.write(number, place, cell)
    book.save("t.xls")
    frames = [
        *(load_table(name) for name in ("t.ods", "t.parquet", "t.xls")),
        load(table.to_json(orient="records", lines=True), "t.jsonl"),
        load(json.dumps({"data": table.to_dict("records")}), "t.json"),
        load(gzip.compress(table.to_csv(index=False).encode()), "t.csv.gz"),
    ]
    assert [frame.to_dict("list") for frame in frames] == [table.to_dict("list")] * 6


def test_each_table_of_a_sheet_can_be_had(load):
    sheet = [["area", "n"], ["north", 1], ["south", 2], [], ["item", "price", "stock"], ["tea", 3.5, 7], ["jam", 2, 9]]
    assert rows(load(sheet)) == [["north", 1], ["south", 2]]
    assert "table=1" in said(load(sheet))
    assert load(sheet, table=1)["stock"].tolist() == [7, 9]


def test_merged_text_is_repeated_and_a_merged_amount_is_not(load_table):
    book = openpyxl.Workbook()
    for row in (["area", "item", "fee"], ["north", "tea", 5], [None, "jam", None], ["south", "tea", 7]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.active.merge_cells("C2:C3")
    book.save("t.xlsx")
    assert rows(load_table("t.xlsx")) == [["north", "tea", 5], ["north", "jam", None], ["south", "tea", 7]]


def test_cells_of_mixed_type_are_all_kept(load):
    assert load([["item", "cost"], ["a", 500], ["b", "$1,000.00"]])["cost"].tolist() == [500, 1000]
    day = datetime.datetime(2026, 1, 2)
    assert load([["item", "due"], ["a", 5], ["b", day], ["c", "soon"], ["d", 6]])["due"].tolist() == [5, day, "soon", 6]


@pytest.mark.parametrize(
    ("module", "content", "name", "named"),
    [
        ("chardet", RUSSIAN.encode("cp1251"), "t.csv", "chardet"),
        ("python_calamine", [["a", "b"], [1, 2]], "t.ods", "python-calamine"),
        ("pyarrow", b"PAR1", "t.parquet", "pyarrow"),
    ],
)
def test_a_missing_library_is_named(load, monkeypatch, module, content, name, named):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=named):
        load(content, name)


def test_the_first_image_still_reads_utf_8_and_xlsx(load, monkeypatch):
    for module in ("chardet", "python_calamine"):
        monkeypatch.setitem(sys.modules, module, None)
    assert rows(load("\ufeffcity,n\nKöln,1\n")) == rows(load([["city", "n"], ["Köln", 1]])) == [["Köln", 1]]
    assert load(RUSSIAN.encode("cp1251"), encoding="cp1251").iloc[0, 0] == "Москва"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_an_image_without_chardet_reads_what_the_first_release_read(load, monkeypatch, encoding):
    monkeypatch.setitem(sys.modules, "chardet", None)
    first = runpy.run_path(str(ROOT / "tests/release/first_load_table.py"))["load_table"]
    frame = load("Ort;Größe\nKöln;1,50 €\nJyväskylä;7,25 €\n".encode(encoding), "t.csv")
    assert (
        frame.to_dict("list") == first("t.csv").to_dict("list") == {"Ort": ["Köln", "Jyväskylä"], "Größe": [1.5, 7.25]}
    )
    assert f"the encoding is {encoding}" in frame.attrs["guesses"][0]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig", "utf-8"])
def test_a_copy_of_the_first_release_of_the_skill_works(encoding):
    first = runpy.run_path(str(ROOT / "tests/release/first_load_table.py"))["load_table"]
    text = "Bericht 2026\r\n\r\nOrt;Umsatz\r\nKöln;1.234,50 €\r\nUlm;(7,25 €)\r\nSumme;1.227,25 €\r\n"
    Path("t.csv").write_bytes(text.encode(encoding))
    assert first("t.csv").to_dict("list") == {"Ort": ["Köln", "Ulm"], "Umsatz": [1234.5, -7.25]}
    pd.DataFrame([["Stock", None], ["item", "n"], ["nut", 3]]).to_excel("t.xlsx", header=False, index=False)
    assert first("t.xlsx").to_dict("list") == {"item": ["nut"], "n": [3]}
