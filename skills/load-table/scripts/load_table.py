"""Load a table as people really save it, and say what was guessed."""

from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

try:
    from freeact_guest import tables
except ModuleNotFoundError:  # Outside the sandbox, as in an exported script.
    from freeact_reflexion.sandbox.guest import tables


def load_table(
    path: str,
    sheet: str | int = 0,
    decimal: str | None = None,
    separator: str | None = None,
    header_row: int | None = None,
    text: Collection[str] = (),
    quiet: bool = False,
    encoding: str | None = None,
    table: int = 0,
    names: Sequence[str] = (),
) -> pd.DataFrame:
    """Read CSV, a workbook, Parquet or JSON. The other arguments overrule a guess. Rows count from 1."""
    if decimal not in (None, ".", ","):
        raise ValueError(f'decimal is "." or ",", not {decimal!r}')
    if separator and len(separator) > 1:
        raise ValueError(f"separator is one character, not {separator!r}")
    how = tables.Reading(encoding, separator, header_row or (0 if names else None), sheet)
    try:
        frame, guesses = tables.load(str(path), how, table, decimal, [text] if isinstance(text, str) else text, names)
    except UnicodeError as error:
        raise ValueError(f"{path} could not be decoded ({error}). Pass the right encoding=.") from None
    except ValueError as error:
        raise ValueError(f"{path} was not loaded: {error}.") from None
    frame.attrs["guesses"] = guesses
    if guesses and not quiet:
        print(f"{Path(path).name}: " + "; ".join(guesses) + ".")
    return frame
