"""Pairs each input with the stored ones that it stands in for, and each of its tables with theirs."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from ..profiling.columns import Json
from .code_use import CodeUse
from .table_changes import used_columns


def in_its_place(now: Json, cases: list[list[Json]], use: CodeUse) -> list[tuple[Json, list[Json]]]:
    """The stored inputs that this one stands in for, each with its case."""

    def pattern(entry: Json) -> str:
        return re.sub(r"\d+", "0", entry["name"].rpartition("/")[2].casefold())

    stored = [(then, case) for case in cases for then in case]
    same_way = [(then, case) for then, case in stored if then["parameter"] == now["parameter"]]
    if now["parameter"] and same_way and now["direct"]:
        return same_way
    # Files of one folder, and those that the code names, are told apart by their names and then by their columns.
    alike = [(then, case) for then, case in same_way or stored if overlap(then["profile"], now["profile"]) >= 0.5]
    same_name = [(then, case) for then, case in same_way if then["name"] == now["name"]]
    if named := same_name or [(then, case) for then, case in same_way if pattern(then) == pattern(now)]:
        cases_named = [case for _, case in named]
        return named + [(then, case) for then, case in alike if case not in cases_named]
    literals = set(map(os.path.normpath, use.literals))
    if now["name"] in literals:  # A further file that the code names, unless it has taken the place of one.
        return [(then, case) for then, case in alike if then["name"] not in literals and not then["parameter"]]
    ending = now["name"].rpartition(".")[2]
    return alike or [(then, case) for then, case in same_way if then["name"].endswith(ending)]


def columns_of(profile: Json) -> list[Json]:
    return [column for table in profile["tables"] for column in table["columns"]]


def overlap(then: Json, now: Json) -> float:
    """The share of the old columns that are still there."""
    old, new = ({column["name"].strip().casefold() for column in columns_of(profile)} for profile in (then, now))
    return len(old & new) / len(old) if old else 0


def matched_tables(then: Json, now: Json, use: CodeUse) -> Iterator[tuple[list[Json], Json | None]]:
    """Each table that the code reads now, after those that it may be like. None stands for one that is gone."""
    olds, news = then["tables"], now["tables"]
    by_name = {table["name"].casefold() if now["kind"] == "database" else table["name"]: table for table in news}
    named = [table for table in olds if use.mentions(table["name"])]
    if then["kind"] == now["kind"] and now["kind"] in ("json", "database"):
        holding = [table for table in olds if used_columns(table, now["kind"], use)]
        read = named if now["kind"] == "database" else [table for table in olds if table in named or table in holding]
        for old in read or olds:
            new = by_name.get(old["name"].casefold() if now["kind"] == "database" else old["name"])
            if new or old in read:
                yield [old], new
        return
    if now["kind"] == "workbook" and use.all_sheets:
        # A sheet that the code names may be one that it leaves out.
        yield from ((olds, new) for new in news if new["columns"] and not use.mentions(new["name"]))
        return
    named_now = [table for table in news if use.mentions(table["name"])]
    for new in named_now:
        yield [old for old in named if old["name"] == new["name"]] or olds, new
    if now["kind"] == "workbook":
        yield from (([old], None) for old in named if old["name"] not in by_name and old["name"] in use.literals)
    if named_now or (now["kind"] == "workbook" and any(old["name"] in use.literals for old in named)):
        return
    if "active" in use.calls and then["kind"] == now["kind"] == "workbook":
        yield [old for old in olds if old["name"] == then["active"]] or olds, by_name.get(now["active"])
        return
    if use.any_layout:  # `load_table` passes over a cover sheet.
        olds, news = ([t for t in tables if t["rows"] and len(t["columns"]) > 1] or tables for tables in (olds, news))
    old = max(olds, key=lambda table: len(used_columns(table, then["kind"], use)))
    place = olds.index(old) if len(news) > 1 else 0
    yield [old], news[place] if place < len(news) else None
