"""Says what a file holds, by its kind."""

from __future__ import annotations

import ast
import os
import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ..profiling import records
from ..profiling.decoding import is_guess, library
from ..profiling.readers import Contents, Reading, read_file
from . import mentions, table_findings, values
from .findings import Advice, Finding, Focus
from .read_calls import Table

DESCRIBED_TABLES = 3
READING = Reading(plain_bytes=2**19, first_bytes=20 * 2**20)
MAX_WORKBOOK_BYTES = 5 * 2**20


def describe(path: str, focus: Focus | None = None, task: str = "") -> Iterator[Finding]:
    """With a `focus`, what does not bear on the failing code is left out."""
    name = os.path.relpath(path) if os.path.abspath(path).startswith(os.getcwd() + os.sep) else path
    try:
        yield from _describe(name, focus, task)
    except (ImportError, ValueError) as error:
        yield f"{name} could not be examined: {str(error)[:200]}."


def _describe(name: str, focus: Focus | None, task: str) -> Iterator[Finding]:
    if not os.path.getsize(name):
        yield f"{name} is empty."
    elif re.fullmatch(r"([^\W\d]\w*/)*[^\W\d]\w*\.py", name):
        yield from _module(name)
    elif name.lower().endswith(".pdf"):
        yield from _pdf(name)
    elif re.search(r"(?i)\.(xls[xmb]?|ods)$", name) and os.path.getsize(name) > MAX_WORKBOOK_BYTES:
        yield f"{name} is a workbook of over {MAX_WORKBOOK_BYTES // 2**20} MB, too large to examine in time."
    else:
        contents = read_file(name, READING)
        facts = contents.facts
        if facts["kind"] != "text" and facts.get("encoding", "ascii") not in ("ascii", "utf-8"):
            doubt = " (a guess)" * is_guess(facts["encoding"])
            yield Advice(f"{name} is not plain UTF-8: open it with encoding={facts['encoding']!r}{doubt}.")
        yield from _other(name, contents.content) if facts["kind"] == "other" else _tables(name, contents, focus, task)


def _tables(name: str, contents: Contents, focus: Focus | None, task: str) -> Iterator[Finding]:
    facts, grids, data = contents
    if facts["kind"] == "json":
        path, found = max(records.record_lists(data), key=lambda pair: len(pair[1]), default=("", []))
        grids = [records.grid_of_records(found)] if found else []
        if facts["lines"]:
            yield Advice(f"{name} has one JSON value on each line, so use json.loads on each line.")
        subject, value = ("The first", data[0]) if facts["lines"] else (name, data)
        yield f"{subject} is JSON of the shape {_shape(value)}."
        if path:
            yield Advice(f"After data = json.load(file), its records are data{path}.")
            facts = {**facts, "records": f"data{path}"}
    elif facts["kind"] == "workbook":
        yield f"{name} is a workbook with the sheets {values.listing(facts['sheets'])}."
        grids = [grid for grid in grids if grid.rows and len(grid.header) > 1] or [g for g in grids if g.header][:1]
    elif facts["kind"] == "database":
        tables = ", ".join(f"{grid.name}({', '.join(grid.header)})" for grid in grids[: values.MAX_ITEMS])
        yield f"{name} is a SQLite database with the tables {tables or '(none)'}."
    if focus:
        grids = sorted(grids, key=lambda grid: not (grid.name in focus.words or focus.words & set(grid.header)))
    layouts = {(tuple(grid.header), tuple(grid.header_rows or ()), grid.place) for grid in grids}
    are_alike = len(grids) == len(facts.get("sheets", ())) > 1 == len(layouts)
    if facts["kind"] == "text" and len(grids) > 1:
        yield f"{name} holds {len(grids)} tables."
    for grid in grids[: 1 if are_alike else DESCRIBED_TABLES]:
        table = Table(name, facts, grid, grids, are_alike)
        yield from table_findings.about(table, focus)
        yield from mentions.about(table, task) if task else ()


def _shape(value: Any, depth: int = 5) -> str:
    if not isinstance(value, (dict, list)) or not value or not depth:
        return values.short(value[:24] if isinstance(value, str) else value, depth=0)
    if isinstance(value, list):
        return f"[{_shape(value[0], depth - 1)}{', ...' * (len(value) > 1)}]"
    shown = 2 if records.is_keyed(value) else 8
    entries = [f"{key!r}: {_shape(item, depth - 1)}" for key, item in islice(value.items(), shown)]
    return "{" + ", ".join(entries + ["..."] * (len(value) > shown)) + "}"


def _other(name: str, text: str | None) -> Iterator[Finding]:
    if text is None and zipfile.is_zipfile(name):
        with zipfile.ZipFile(name) as archive:
            yield f"{name} is a zip archive of {values.listing(archive.namelist())}."
    elif text is None:
        with open(name, "rb") as file:
            yield f"{name} is binary, not text. It starts with {file.read(12)!r}."
    else:
        lines = text.splitlines()[:300]
        yield f"The first lines of {name} are {[line[:120] for line in lines[:3]]!r}."
        entries = [line.split()[:10] for line in lines if re.match(r"\S*\d\S* ", line)]  # As in a log.
        if len(entries) > 1:
            fields = [list(dict.fromkeys(field)) for field in zip(*entries, strict=False)]
            shown = (" or ".join(map(repr, seen if len(seen) <= 5 else seen[:1])) for seen in fields)
            said = (f"line.split()[{n}] is {'like ' * (len(fields[n]) > 5)}{text}" for n, text in enumerate(shown))
            yield f"In the first {len(entries)} entries, {'; '.join(said)}."


def _pdf(name: str) -> Iterator[Finding]:
    pypdf = library("pypdf", "A PDF")
    try:
        pages = pypdf.PdfReader(name).pages
        text = " ".join(" ".join(page.extract_text() for page in pages[:2]).split())
    except pypdf.errors.PyPdfError as error:
        raise ValueError(str(error)) from None
    start = f"Its text starts with {text[:300]!r}" if text else "Its first pages hold no text, as in a scan"
    yield f"{name} is a PDF of {len(pages):,} page{'s' * (len(pages) != 1)}, which pypdf reads. {start}."


def _module(name: str) -> Iterator[Finding]:
    module = name.removesuffix(".py").replace(os.sep, ".")
    with open(name, "rb") as file:
        body = ast.parse(file.read(2**20)).body
    for node in [node for node in body if isinstance(node, ast.FunctionDef) and node.name[0] != "_"][:4]:
        said = " ".join((ast.get_docstring(node) or "").split())[:200]
        how = f"`from {module} import {node.name}`, then call {node.name}({ast.unparse(node.args)})"
        yield Advice(f"{name} is a Python module: use {how}." + (f" Its docstring is {said!r}." if said else ""))
