"""Says what a data file really looks like, and how to read it."""

from __future__ import annotations

import ast
import codecs
import contextlib
import gzip
import os
import re
import zipfile
from collections.abc import Iterator

from ..diagnostics import values
from ..diagnostics.findings import Advice, Finding, use
from . import amounts, documents, sqlite, text_tables, workbooks

SAMPLE_BYTES = 256 * 2**10
MAX_PARSED_BYTES = 5 * 2**20
# The comma in such a time is no separator.
_LOG_LINE = re.compile(r"\S+ \d\d:\d\d:\d\d,\d{3}\]? ")


def named_in(task: str) -> list[str]:
    """The files and modules of the working folder that the task names. Hidden ones may hold secrets."""
    words = dict.fromkeys(word.rstrip(".") for word in re.findall(r"[\w./-]+", task))
    named = [word for word in words if os.path.isfile(word)]
    modules = (f"{word.partition('.')[0]}.py" for word in words if word not in named)
    real = dict.fromkeys(map(os.path.realpath, [*named, *filter(os.path.isfile, modules)]))
    inside = os.getcwd() + os.sep
    return [path for path in real if path.startswith(inside) and "/." not in path[len(inside) - 1 :]]


def describe(path: str) -> Iterator[Finding]:
    name = os.path.relpath(path) if os.path.abspath(path).startswith(os.getcwd() + os.sep) else path
    with open(path, "rb") as file:
        data = file.read(MAX_PARSED_BYTES)
    if data.startswith(b"\x1f\x8b"):
        yield f"{name} is compressed with gzip."
        with gzip.open(path) as packed:
            data = packed.read(MAX_PARSED_BYTES)
    if not data.strip():
        yield f"{name} is empty."
    elif data.startswith(b"SQLite format 3"):
        yield from sqlite.findings(name)
    elif data.startswith(b"PK\x03\x04"):
        yield from _archive(name)
    elif re.fullmatch(r"([^\W\d]\w*/)*[^\W\d]\w*\.py", name):
        yield from _module(name, data)
    else:
        yield from _text(name, data)


def _text(name: str, data: bytes) -> Iterator[Finding]:
    whole = len(data) < MAX_PARSED_BYTES
    encoding = encoding_of(data, whole)
    text = data.decode(encoding, errors="replace")
    if "\0" in text[:2000]:
        yield f"{name} is binary, not text. It starts with {data[:12]!r}."
        return
    if encoding != "utf-8":
        what = {"utf-8-sig": "starts with a byte order mark", "cp1252": "is not UTF-8, most likely Windows-1252"}
        yield Advice(f"{name} {what.get(encoding, f'is {encoding.upper()} text')}: open it with encoding={encoding!r}.")
    sample = text[:SAMPLE_BYTES]
    if len(text) > SAMPLE_BYTES:
        sample = sample.rpartition("\n")[0] or sample
    if sample.lstrip()[:1] in ("{", "[") and (found := documents.findings(name, text, whole)):
        yield from found
    elif not _LOG_LINE.match(sample) and (layout := text_tables.sniff(sample)):
        yield from text_tables.findings(name, layout, encoding)
    else:
        yield from _lines(name, sample.splitlines()[: text_tables.SAMPLE_ROWS])


def encoding_of(data: bytes, whole: bool) -> str:
    marks = (
        (codecs.BOM_UTF8, "utf-8-sig"),
        (codecs.BOM_UTF32_LE, "utf-32"),
        (codecs.BOM_UTF16_LE, "utf-16"),
        (codecs.BOM_UTF16_BE, "utf-16"),
    )
    for mark, encoding in marks:
        if data.startswith(mark):
            return encoding
    start = data[:400]
    for nulls, others, encoding in ((start[1::2], start[::2], "utf-16-le"), (start[::2], start[1::2], "utf-16-be")):
        if nulls.count(0) > 0.7 * len(nulls) and not others.count(0):
            return encoding
    for encoding in ("utf-8", "cp1252"):
        with contextlib.suppress(UnicodeDecodeError):
            codecs.getincrementaldecoder(encoding)().decode(data, final=whole)
            return encoding
    return "latin-1"


def _lines(name: str, lines: list[str]) -> Iterator[Finding]:
    yield f"The first lines of {name} are {[line[:120] for line in lines[:3]]!r}."
    header, *rows = (line.split() for line in lines if line.strip())
    has_numbers = any(amounts.PLAIN.fullmatch(word) for row in rows[:1] for word in row)
    if has_numbers and all(title[0].isalpha() for title in header) and {len(header)} == set(map(len, rows)) != {1}:
        call = rf"pd.read_csv({name!r}, sep=r'\s+')"
        yield use(f"{name} seems to separate its columns with spaces. Read it with", call)
    records = [line.split()[:10] for line in lines if re.match(r"\S*\d\S* ", line)]  # As in a log.
    fields = [list(dict.fromkeys(field)) for field in zip(*records, strict=False)] if len(records) > 1 else []
    shown = (" or ".join(map(repr, seen)) if len(seen) <= 5 else f"like {seen[0]!r}" for seen in fields)
    if fields:
        yield "; ".join(f"line.split()[{number}] is {text}" for number, text in enumerate(shown)) + "."
    for number, seen in enumerate(fields):
        if "-" in seen and len(seen) > 1 and all(word == "-" or word.isdecimal() for word in seen):
            said = f"line.split()[{number}] is '-' where there is no number"
            yield Advice(f"{said}, so skip those lines before you call int().")


def _module(name: str, source: bytes) -> Iterator[Finding]:
    module = name.removesuffix(".py").replace(os.sep, ".")
    functions = [node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef) and node.name[0] != "_"]
    for node in functions[:4]:
        said = " ".join((ast.get_docstring(node) or "").split())[:200]
        how = f"`from {module} import {node.name}`, then call {node.name}({ast.unparse(node.args)})"
        yield Advice(f"{name} is a Python module: use {how}." + (f" Its docstring is {said!r}." if said else ""))


def _archive(name: str) -> Iterator[Finding]:
    with zipfile.ZipFile(name) as archive:
        members = archive.namelist()
    if "xl/workbook.xml" in members:
        yield from workbooks.findings(name)
    else:
        yield f"{name} is a zip archive of {values.listing(members)}."
