"""`CodeUse`: what a skill relies on in its inputs: which columns, labels, keys and layout."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

_ALL_COLUMNS = {"describe", "select_dtypes", "melt", "corr", "stack", "numeric_only"}
_PLAIN_ROWS = {"reader", "iter_rows", "split", "cell", "loadtxt", "genfromtxt", "load_workbook"}


@dataclass
class CodeUse:
    """Names of columns are kept as `folded` gives them.

    `names` may name a column or a table. `literals` may be labels, and `arguments` are the texts in the call.
    `tested` columns are compared with text, and `tested_codes` with a number. `keys` are joined or looked up.
    `any_case` and `stripped` hold the words of the expressions that are brought to one case, or stripped.
    `places` are the positions by which it takes cells from a row. `calls` also has keywords.
    `compared` are the texts that it compares with. It `computes` with numbers, if not always by a column's name.
    """

    names: set[str] = field(default_factory=set)
    literals: set[str] = field(default_factory=set)
    compared: set[str] = field(default_factory=set)
    arguments: set[str] = field(default_factory=set)
    tested: set[str] = field(default_factory=set)
    tested_codes: set[str] = field(default_factory=set)
    keys: set[str] = field(default_factory=set)
    any_case: set[str] = field(default_factory=set)
    stripped: set[str] = field(default_factory=set)
    places: set[int] = field(default_factory=set)
    separators: set[str] = field(default_factory=set)
    calls: set[str] = field(default_factory=set)
    by_place: bool = False
    finds_header: bool = False
    unpacks_rows: bool = False
    computes: bool = False
    all_numbers: bool = False
    any_separator: bool = False
    all_sheets: bool = False
    writes_sql: bool = False
    date_order: str = ""

    @property
    def any_layout(self) -> bool:
        """`load_table` finds the separator, the encoding, the header and the way that numbers are written."""
        return "load_table" in self.calls

    @property
    def all_columns(self) -> bool:
        return bool(self.calls & _ALL_COLUMNS)

    @property
    def reads_plain_rows(self) -> bool:
        return bool(self.calls & _PLAIN_ROWS)

    def mentions(self, name: str) -> bool:
        """A nested key such as `customer.name` is mentioned by its last part."""
        known = self.names | set(map(folded, self.arguments))
        return bool(name) and not known.isdisjoint({folded(name), folded(name.rpartition(".")[2])} - {""})


def folded(text: str) -> str:
    """The same for spellings that differ only in case, spaces and punctuation."""
    return re.sub(r"[\s_.\-]+", "", text).casefold()
