"""Makes numbers of a column for `load_table`, where its profile leaves one reading."""

from __future__ import annotations

import re
from typing import Any

import pandas as pd

from .cells import CURRENCY, form_of, is_missing, number_in
from .columns import CODE, DATE_AS_DIGITS, Json


def as_text(cells: pd.Series) -> pd.Series:
    """A workbook's cells keep their types."""
    if cells.dtype.kind in "if":
        return cells.convert_dtypes().astype("string").astype(object).where(cells.notna(), None).infer_objects()
    if cells.dtype == object:
        return pd.Series([cell.strip() or None if isinstance(cell, str) else cell for cell in cells])
    return cells.str.strip().replace("", None)


def as_numbers(name: str, cells: pd.Series, column: Json, mark: str) -> tuple[pd.Series, list[str]]:
    """The column, and what is to be said of it. `mark` is as a profile's `decimal`. Every cell is looked at."""
    said = [f"{name!r} has decimal commas"] if mark == "," else []
    if cells.dtype.kind in "if" and not DATE_AS_DIGITS.fullmatch(f"{cells.max():.0f}"):  # pandas has parsed it.
        has_lost_its_gaps = mark == "none" and cells.dtype.kind == "f" and (cells % 1 == 0).all()
        return cells.astype(int) if has_lost_its_gaps and cells.abs().max() < 1e15 else cells, said
    codes, distinct = pd.factorize(cells if cells.dtype.kind not in "if" else as_text(cells))
    distinct = distinct.tolist()
    forms = {cell: form_of(cell) for cell in distinct if not is_missing(cell)}
    if why := _why_not(forms, mark):
        return as_text(cells), [f"{name!r} stays text, {why}"]
    said += [f"{name!r} is in {unit}" for unit in column["units"]]
    if words := sorted({word for cell in distinct if cell not in forms and (word := str(cell).strip())}):
        said.append(f"in {name!r}, {words} is read as missing")
    numbers = pd.Series([number_in(cell, forms[cell], mark == ",") if cell in forms else None for cell in distinct])
    numbers = numbers.astype(float).reindex(codes).reset_index(drop=True)
    point = "," if mark == "," else "."
    if not numbers.hasnans and all(_is_whole(cell, point) for cell in forms):
        numbers = pd.Series([c if type(c) is int else int(n) for c, n in zip(cells, numbers, strict=True)])
    return numbers, said


def _why_not(forms: dict[Any, Any], mark: str) -> str:
    texts, kinds = [cell for cell in forms if isinstance(cell, str)], set(forms.values())
    units = {form.unit for form in kinds}
    example = next((text.strip() for text in texts if "," in text or "." in text), "")
    if odd := [cell for cell, form in forms.items() if form.kind != "number"] or list(filter(CODE.fullmatch, texts)):
        return f"because of {str(odd[0]).strip()[:40]!r}"
    if len(units - {""}) > 1 or not all(re.fullmatch(f"|{CURRENCY}|%", unit) for unit in units):
        return f"since it is in {' and '.join(sorted(units - {''}))}"
    if "%" in units and any(not form.unit and number_in(cell, form) for cell, form in forms.items()):
        return "since only some of it is in %"
    if mark == "either":
        return f'since {example} can be read two ways: pass decimal="." or ","'
    if mark == "lists":
        return f'since {example} may be a list: pass decimal="," if it is a number'
    if mark == "mixed" or any(mark.replace("none", ".") not in form.marks for form in kinds):
        return "since it mixes decimal marks"
    if texts and all(DATE_AS_DIGITS.fullmatch(text.strip()) for text in texts):
        return "since it looks like dates"
    return ""


def _is_whole(cell: Any, point: str) -> bool:
    return type(cell) is int or (isinstance(cell, str) and not re.search(rf"[{point}]|\d[eE][-+\d]", cell))
