"""The profiler and the comparison, with no sandbox."""

import csv
import gzip
import io
import json
import sqlite3
from dataclasses import replace
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from freeact_reflexion.sandbox.guest.drift.code_reading import use_of
from freeact_reflexion.sandbox.guest.drift.comparing import compare, for_keeping
from freeact_reflexion.sandbox.guest.profiling import frames, readers
from freeact_reflexion.sandbox.guest.profiling.profiles import profile_file

SALES = "region,amount,status\nN,100,paid\nS,50,paid\nS,30,refunded\n"
PANDAS = "df = pd.read_csv(path)\ndf[df['status'] != 'refunded']['amount'].sum()"
BY_PLACE = "sum(float(row[1]) for row in list(csv.reader(open(path)))[1:] if row[2] != 'refunded')"
LOAD_TABLE = "df = load_table(path)\ndf.query('status != \"refunded\"').amount.sum()"
STYLES = {
    "pandas": (".csv", PANDAS),
    "DictReader": (".csv", "sum(int(r['amount']) for r in csv.DictReader(open(path)) if r['status'] != 'refunded')"),
    "reader": (".csv", BY_PLACE),
    "load_table": (".csv", LOAD_TABLE),
    "openpyxl": (".xlsx", "sum(a for _, a, s in load_workbook(p).active.iter_rows(min_row=2) if s != 'refunded')"),
    "json": (".json", "sum(r['amount'] for r in json.load(open(path))['sales'] if r['status'] != 'refunded')"),
    "sqlite3": (".db", "connect(path).execute(\"SELECT sum(amount) FROM sales WHERE status <> 'refunded'\")"),
}


def save(path, text, sheet="Sheet"):
    """Write CSV text in the format that the name ends in."""
    path.unlink(missing_ok=True)
    if path.suffix == ".csv":
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return
    header, *rows = ([int(c) if c.isdigit() else c or None for c in row] for row in csv.reader(io.StringIO(text)))
    if path.suffix == ".json":
        path.write_text(json.dumps({"sales": [dict(zip(header, row, strict=True)) for row in rows]}))
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        book.active.title = sheet
        for row in (header, *rows):
            book.active.append(row)
        book.save(path)
    else:
        with sqlite3.connect(path) as database:
            database.execute(f"CREATE TABLE sales ({', '.join(header)})")
            database.executemany(f"INSERT INTO sales VALUES ({', '.join('?' * len(header))})", rows)
        database.close()


def entry(text, ending=".csv", parameter="path", **options):
    save(path := Path(f"{parameter}{ending}"), text, **options)
    profile = json.loads(json.dumps(profile_file(str(path)), allow_nan=False))
    return {"name": path.name, "function": "f", "parameter": parameter, "direct": True, "profile": profile}


def compared(cases, now, source, arguments=()):
    use = replace(use_of([source]), arguments=set(arguments))
    return compare(now, [[{**e, "profile": for_keeping(e["profile"], use)} for e in case] for case in cases], use)


def drift(then, now, source=PANDAS, ending=".csv", arguments=()):
    found = compared([[entry(then, ending)]], entry(now, ending), source, arguments)
    assert found.unchecked == []
    return " ".join(found.drift)


def table(header, rows):
    return "\n".join([header, *rows, ""])


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(
    ("now", "said"),
    [
        (SALES + "TOTAL,180,\n", "there was no total row, and now there is a total row ('TOTAL')"),
        (SALES.replace("0,", "000,"), "'amount' had values around 50, and now has values around 5,000"),
        (SALES.replace("refunded", "Refunded"), "'status' had 'refunded', and now has the spelling 'Refunded'"),
        (SALES + "N,20,chargeback\n", "'status' had the labels 'paid', 'refunded', and now has 'chargeback'"),
        (SALES + "N,pending,paid\n", "'amount' held only numbers, and now also holds 'pending'"),
        (SALES.replace("amount", "cents"), "'amount' is gone, and there is now 'cents'"),
    ],
)
def test_a_harmful_change_is_named_however_the_skill_reads_its_table(style, now, said):
    ending, source = STYLES[style]
    assert said in drift(SALES, now, source, ending)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(
    "now",
    [
        SALES + "West,420,paid\nEast,7,refunded\nS,50,paid\n" * 40,
        "region,amount,status\nN,100,paid\nS,50,paid\nS,150,paid\n",
        "region,amount,status\nTotal,70,paid\nShell,500,paid\nBP,20,refunded\n",
        "region,amount,status,note\nN,300,paid,x\nS,250,paid,\nS,900,refunded,y\n",
    ],
    ids=["more rows", "a sum by chance", "a company called Total", "a new column"],
)
def test_ordinary_new_data_is_no_drift(style, now):
    ending, source = STYLES[style]
    assert drift(SALES, now, source, ending) == ""


TWICE = "region,amount,status,amount\nN,100,paid,9000\nS,50,paid,7000\nS,30,refunded,8000\n"


@pytest.mark.parametrize("style", ["pandas", "DictReader", "reader", "load_table", "openpyxl"])
def test_columns_with_one_name_are_compared_in_their_order(style):
    ending, source = STYLES[style]
    assert drift(TWICE, TWICE + "N,80,paid,6000\n", source, ending) == ""


@pytest.mark.parametrize(
    ("then", "now", "source", "said"),
    [
        (TWICE, TWICE.replace("000\n", "\n"), PANDAS.replace("'amount'", "'amount.1'"), "now has values around 8"),
        (TWICE, SALES, STYLES["DictReader"][1], "the column 'amount' is gone"),
        (SALES, TWICE, STYLES["DictReader"][1], "another column named 'amount'"),
    ],
)
def test_a_change_to_the_second_column_of_a_name_is_drift(then, now, source, said):
    assert said in drift(then, now, source)


def test_a_second_column_of_a_name_is_no_drift_if_the_first_is_read():
    assert drift(SALES, TWICE) == ""


@pytest.mark.parametrize(
    ("now", "copes", "does_not", "said"),
    [
        ("status,region,amount\npaid,N,90\nrefunded,S,20\n", PANDAS, BY_PLACE, "was number 2, and now is number 3"),
        (SALES.replace(",", ";"), LOAD_TABLE, PANDAS, "the separator was ',', and now is ';'"),
        (SALES.replace(",", "\t"), PANDAS.replace("path", "path, sep=None"), PANDAS, "the separator"),
        ("Sales in April\n\n" + SALES, LOAD_TABLE, PANDAS, "the header was in"),
        (SALES.encode("utf-16"), LOAD_TABLE, PANDAS, "the encoding"),
        (SALES.replace("100", '"99,5"'), LOAD_TABLE, PANDAS, "a decimal comma"),
        (SALES.replace("refunded", "REFUNDED"), PANDAS.replace("] !=", "].str.lower() !="), PANDAS, "'REFUNDED'"),
        (SALES.replace("refunded", "refunded "), PANDAS.replace("] !=", "].str.strip() !="), PANDAS, "'refunded '"),
        (
            SALES.replace("refunded", "Refunded"),
            "df['status'] = df['status'].str.lower()\n" + PANDAS,
            "df['title'] = df['status'].str.lower()\n" + PANDAS,
            "'Refunded'",
        ),
        (
            SALES.replace("refunded", " refunded"),
            "df = df.assign(status=df.status.str.strip())\n" + PANDAS,
            "print(df.status.str.strip().nunique())\n" + PANDAS,
            "' refunded'",
        ),
        (SALES.replace("amount", "Amount"), PANDAS + "\ndf.columns.str.lower()", PANDAS, "'amount' is gone"),
        (SALES + "TOTAL,180,\n", PANDAS + "\ndf[df.region != 'TOTAL']", PANDAS + "\nprint('TOTAL')", "a total row"),
        (SALES + "N,5,void\n", PANDAS + "\ndf.status.isin(['void'])", PANDAS, "'void'"),
        (SALES + "N,5,void\n", "df.groupby('status').amount.sum()", PANDAS, "'void'"),
        (SALES.replace("0,", "000,"), "(df.status == 'paid').sum()", PANDAS, "100 times larger"),
    ],
)
def test_a_change_counts_only_if_the_code_does_not_cope_with_it(now, copes, does_not, said):
    assert drift(SALES, now, copes) == ""
    assert said in drift(SALES, now, does_not)


@pytest.mark.parametrize(
    ("now", "said"),
    [
        (SALES + ",180,\n", "its numbers are the sums of the other rows"),
        (SALES + ",180,\nW,5,paid\nW,6,paid\n,11,\n", "2 total rows"),
        (SALES + "Total,150,\n", "'Total'"),
        (SALES + "TOTAL,180,paid\n", "'TOTAL'"),
        (SALES.replace("N,", "Gesamt,180,\nN,"), "'Gesamt'"),
        (SALES.replace("paid\nS,50", "paid\nN total,100,\nS,50") + "S total,80,\n", "2 total rows"),
        ("region,amount,status\nN,$100,paid\nS,$50,paid\n", "with no unit, and now has numbers in '$'"),
        ("region,amount,status\nN,-100,paid\nS,-50,paid\n", "negative in 0% of the rows, and now is in 100%"),
        ("region,amount,status\nN,,paid\nS,,paid\n", "empty in 0% of the rows, and now is in 100%"),
        (SALES + "N,-999,paid\n", "-999"),
        (SALES + "Exported on 3 May\n", "notes below the rows"),
        ("region,amount,status\n", "there were 3 rows, and now there are none"),
        ("", "now there are none"),
        (b"\0\1\2", "was a table, and now is no table"),
    ],
)
def test_other_changes_are_named(now, said):
    assert said in drift(SALES, now)


def test_a_total_row_that_the_code_cuts_off_must_stay():
    assert "and now there is none" in drift(SALES + "TOTAL,180,\n", SALES, PANDAS + "\ndf[:-1]")


def test_a_label_that_the_stored_case_lacked_is_compared_with_the_code():
    now = SALES.replace("refunded", "Refunded")
    assert "is tested for 'refunded', and now has" in drift(SALES.replace("refunded", "paid"), now)


def test_arguments_count_as_code_but_picking_one_customer_does_not_close_the_list():
    source, customers = "df[df[column] != value].amount.sum()", "customer,amount\nAda,1\nBo,2\nCy,4\n"
    assert "'void'" in drift(SALES, SALES + "N,5,void\n", source, arguments=["status", "refunded"])
    assert drift(customers, customers + "Di,3\n", source, arguments=["customer", "Ada"]) == ""


def test_a_new_customer_is_no_drift_even_where_the_code_leaves_one_out():
    source, then = "df[df.customer != 'Test'].amount.sum()", "customer,amount\nAda,1\nAda,2\nTest,4\n"
    assert drift(then, then + "Di,3\n", source) == ""
    assert "'Test account'" in drift(then, then + "Test account,3\n", source)


@pytest.mark.parametrize(
    ("then", "now", "options", "is_drift"),
    [
        ("2024-03-01 2024-03-20", "2025-11-02 2025-12-30", "", False),
        ("2024-03-01 2024-03-20", "01/04/2024 20/04/2024", "", True),
        ("01/03/2024 20/03/2024", "04/01/2024 04/20/2024", "", True),
        ("01/03/2024 20/03/2024", "04/02/2024 04/09/2024", "", True),
        ("01/03/2024 20/03/2024", "02/04/2024 09/05/2024", "", False),
        ("01/03/2024 02/04/2024", "20/05/2024 21/05/2024", "", True),
        ("01/03/2024 02/04/2024", "20/05/2024 21/05/2024", "dayfirst=True", False),
        ("01/03/2024 02/04/2024", "05/20/2024 05/21/2024", "format='%d/%m/%Y'", True),
    ],
)
def test_later_dates_pass_and_another_order_does_not(then, now, options, is_drift):
    then, now = (table("day,amount", [f"{day},5" for day in days.split()]) for days in (then, now))
    assert ("had dates written as" in drift(then, now, f"pd.to_datetime(df['day'], {options})")) is is_drift


def test_a_key_must_not_repeat_but_three_rows_make_no_key_of_a_customer():
    orders = "order_id,customer_id,amount\n1,7,10\n2,8,20\n3,9,40\n"
    assert "'order_id' had a different value in each row" in drift(orders, orders + "3,9,40\n", "df.amount.sum()")
    assert drift(orders, orders + "9004,9,40\n", "df.groupby('customer_id').amount.sum()") == ""


def test_only_the_lookup_side_of_a_join_must_keep_its_keys_unique():
    orders, regions = "customer,amount\nAda,1\nBo,2\n", "customer,region\nAda,N\nBo,S\n"
    case, source = [entry(orders), entry(regions, parameter="lookup")], "a.merge(b, on='customer').amount.sum()"
    assert compared([case], entry(orders + "Ada,5\n"), source).drift == []
    assert "1 row repeats" in compared([case], entry(regions + "Ada,S\n", parameter="lookup"), source).drift[0]


@pytest.mark.parametrize(
    ("orders", "rates", "said"),
    [
        ("GBP,5\n", "", ""),
        ("", "CHF,3\n", ""),
        ("CHF,5\n", "", "'currency' had the labels 'EUR', 'USD', and now has 'CHF'"),
        ("eur,5\n", "", "'currency' had 'EUR', and now has the spelling 'eur'"),
        ("", "usd,3\n", "'currency' had 'USD', and now has the spelling 'usd'"),
    ],
)
def test_a_key_that_the_lookup_table_lacked_is_drift(orders, rates, said):
    old = "currency,amount\nEUR,4\nUSD,6\nEUR,7\n", "currency,rate\nEUR,1\nUSD,2\nGBP,3\n"
    case, source = [entry(old[0]), entry(old[1], parameter="rates")], "a.merge(b, on='currency').amount.sum()"
    now = entry(old[0] + orders) if orders else entry(old[1] + rates, parameter="rates")
    found = " ".join(compared([case], now, source).drift)
    assert said in found
    assert bool(found) == bool(said)


def test_an_input_like_any_stored_case_passes():
    cents = SALES.replace("0,", "000,").replace("amount", "cents") + "TOTAL,18000,\n"
    cases, source = [[entry(SALES)], [entry(cents)]], PANDAS + "\ndf['cents']"
    assert compared(cases, entry(SALES.replace("100", "70")), source).drift == []
    assert compared(cases, entry(cents.replace("10000", "7000").replace("18000", "15000")), source).drift == []
    assert "100 times larger" in compared(cases, entry(SALES.replace("0,", "000,")), source).drift[0]


def test_a_blend_of_two_cases_stops_if_only_the_total_row_told_them_apart():
    cases = [[entry(SALES)], [entry(SALES.replace("0,", "000,") + "TOTAL,18000,\n")]]
    source = PANDAS + "\nin_cents = (df.region == 'TOTAL').any()"
    assert compared(cases, cases[1][0], source).drift == []
    assert compared(cases, entry(SALES + "TOTAL,180,\n"), source).drift != []
    assert compared(cases, entry(SALES.replace("0,", "000,")), source).drift != []


@pytest.mark.parametrize("source", ["df.groupby('region').sum()", "df.set_index('region').sum()"])
def test_numbers_that_are_summed_without_being_named_are_compared(source):
    assert "100 times larger" in drift(SALES, SALES.replace("0,", "000,"), source)


@pytest.mark.parametrize(("factor", "is_drift"), [(2.2046, True), (2, False), (1.3, False)])
def test_a_small_factor_is_drift_only_if_it_is_that_of_a_unit(factor, is_drift):
    then, now = (table("kind,amount", [f"a,{(50 + n) * f:.1f}" for n in range(60)]) for f in (1, factor))
    assert ("kilograms and pounds" in drift(then, now, "df.amount.sum()")) is is_drift


@pytest.mark.parametrize(
    ("source", "arguments", "said"),
    [("read_excel(p).amount", [], ""), ("read_excel(p, s).amount", ["May"], ""), ("b['April'].amount", [], "is gone")],
)
def test_a_sheets_name_matters_only_if_the_code_holds_it(source, arguments, said):
    then, now = entry(SALES, ".xlsx", sheet="April"), entry(SALES, ".xlsx", sheet="May")
    found = " ".join(compared([[then]], now, source, arguments).drift)
    assert said in found if said else not found


def test_what_cannot_be_checked_is_said():
    broken = entry(gzip.compress(SALES.encode())[:-12])
    assert "could not be read" in compared([[entry(SALES)]], broken, PANDAS).unchecked[0]
    other = entry("a,b\nx,1\n", parameter="other")
    assert "has no such input" in compared([[entry(SALES)]], other, PANDAS).unchecked[0]


def test_labels_that_an_edit_has_made_matter_are_said_to_be_unchecked():
    then = entry(SALES)
    kept = {**then, "profile": for_keeping(then["profile"], use_of([PANDAS]))}
    (sentence,) = compare(then, [[kept]], use_of([PANDAS + "\ndf.region == 'N'"])).unchecked
    assert "the labels of 'region' were not checked" in sentence


def test_a_kept_profile_holds_the_tested_labels_and_no_people():
    rows = [f"Person {name},{name}@example.org,1{n},paid" for n, name in enumerate(["Ada", "Bo", "Cy"])]
    kept = json.dumps(for_keeping(entry(table("name,mail,amount,status", rows))["profile"], use_of([PANDAS])))
    assert "paid" in kept
    assert "Ada" not in kept


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("5000,N,40,paid", ""),
        ("5000,N,40,Refunded", "'Refunded'"),
        ("5000,N,pending,paid", "'pending'"),
        ("17,N,40,paid", "'id' had a different value"),
        (",Subtotal,90000,", "'Subtotal'"),
    ],
)
def test_one_odd_row_in_a_sampled_file_is_found(monkeypatch, row, said):
    monkeypatch.setattr(readers, "MAX_PLAINLY_READ_BYTES", 1000)
    monkeypatch.setattr(frames, "SAMPLED_ROWS", 300)
    rows = [f"{n},{'NS'[n % 2]},{10 + n % 90},{'paid' if n % 5 else 'refunded'}" for n in range(3000)]
    then, now = (table("id,region,amount,status", lines) for lines in (rows, [*rows[:1500], row, *rows[1500:]]))
    found = drift(then, now)
    assert said in found if said else not found


CELLS = st.one_of(
    st.text("0123456789.,-/ $%e()'", max_size=10),
    st.sampled_from(["", "Total", "paid", "1e999", "01/02/2024", "n/a", "é", "9" * 400]),
)


@settings(max_examples=60)
@given(st.lists(st.lists(CELLS, max_size=4), max_size=6))
def test_any_table_has_a_profile_and_does_not_drift_from_itself(rows):
    csv.writer(text := io.StringIO()).writerows([["region", "amount", "status"], *rows])
    now = entry(text.getvalue())
    assert now["profile"]["kind"] == "text"
    assert compared([[now]], now, PANDAS).drift == []
