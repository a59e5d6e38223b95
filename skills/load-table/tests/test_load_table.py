from pathlib import Path

import openpyxl
from load_table import load_table


def load(content, encoding="utf-8", **options):
    Path("table.csv").write_bytes(content.encode(encoding))
    return load_table("table.csv", **options)


def test_reads_a_european_export():
    text = "Bericht 2026\r\n\r\nOrt;Umsatz\r\nKöln;1.234,50 €\r\nUlm;(7,25 €)\r\nSumme;1.227,25 €\r\n"
    for encoding in ("cp1252", "utf-16", "utf-8-sig"):
        frame = load(text, encoding)
        assert frame.to_dict("list") == {"Ort": ["Köln", "Ulm"], "Umsatz": [1234.5, -7.25]}
        assert "'Umsatz' has decimal commas" in frame.attrs["guesses"]


def test_ids_and_dates_stay_text():
    frame = load("order_id,box,day,stamp,land,n\n17,007,01.02.2026,20260201,NA,3\n18,120,02.02.2026,20260202,DE,4\n")
    assert frame.iloc[0].tolist() == ["17", "007", "01.02.2026", "20260201", "NA", 3]


def test_an_ambiguous_number_is_not_guessed():
    frame = load("a;b\nx;1.234\ny;2.500\n")
    assert frame["b"].tolist() == ["1.234", "2.500"]
    assert any("two ways" in guess for guess in frame.attrs["guesses"])
    assert load("a;b\nx;1.234\ny;2.500\n", decimal=",")["b"].tolist() == [1234, 2500]


def test_reads_a_workbook_below_its_title():
    book = openpyxl.Workbook()
    for row in (["Stock"], [], ["item", "count"], ["bolt", 3], ["nut", "1,200.5"]):
        book.active.append(row)
    book.save("table.xlsx")
    assert load_table("table.xlsx").to_dict("list") == {"item": ["bolt", "nut"], "count": [3, 1200.5]}


def test_leaves_out_a_row_of_units():
    assert load("part,weight\n,kg\nbolt,2\nnut,3\n")["weight"].tolist() == [2, 3]


def test_short_rows_and_a_firm_called_total_are_data():
    frame = load("name,amount,note\nShell,300\nBP,200\nEni,5,late\nTotal,180\n")
    assert frame["amount"].tolist() == [300, 200, 5, 180]


def test_guesses_can_be_overruled():
    frame = load("name,,\na,1.10,2\nb,1.1,3\n", header_row=1, text=["column_2"])
    assert frame.iloc[0].tolist() == ["a", "1.10", 2]
