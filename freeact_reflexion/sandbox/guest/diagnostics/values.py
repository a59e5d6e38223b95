"""Describes values without running any code of theirs.

Only exact built-in types, and pandas and numpy objects, are looked into. So no `__repr__`,
`__len__` or property of the user's runs, and no iterator is consumed.
"""

from __future__ import annotations

import datetime
import decimal
import pathlib
import sys
import types
from collections import Counter, OrderedDict, defaultdict
from itertools import islice
from typing import Any

MAX_ITEMS = 12
MAX_COLUMNS = 30

DICTS = (dict, defaultdict, OrderedDict, Counter)
_SCALARS = (
    *(type(None), bool, float, complex, range, decimal.Decimal, pathlib.PosixPath),
    *(datetime.date, datetime.timedelta),
)


def is_exactly(value: Any, *kinds: type) -> bool:
    return any(type(value) is kind for kind in kinds)  # `in` would ask a metaclass's __eq__.


def is_from(value: Any, module: str, name: str) -> bool:
    return type(value) is getattr(sys.modules.get(module), name, None)


def type_name(value: Any) -> str:
    return str(vars(type)["__name__"].__get__(type(value)))


def short(value: Any, depth: int = 2, items: int = 4) -> str:
    """Like `repr`, but bounded."""
    if is_exactly(value, str, bytes):
        return repr(value[:60]) + "..." * (len(value) > 60)
    if is_exactly(value, int):
        return repr(value) if value.bit_length() < 200 else "<huge int>"
    if is_exactly(value, *_SCALARS):
        return repr(value)[:80]
    if is_exactly(value, datetime.datetime) or is_from(value, "pandas", "Timestamp"):
        return f"<{type_name(value)} {value.replace(tzinfo=None)}{' with time zone' * (value.tzinfo is not None)}>"
    if any(is_from(value, "numpy", name) for name in ("float64", "float32", "int64", "int32", "bool_", "str_")):
        return short(value.item())
    if is_exactly(value, list, tuple, set, frozenset, *DICTS):
        left, right = "[]" if type(value) is list else "()" if type(value) is tuple else "{}"
        if depth == 0:
            return f"{left}{'...' * bool(value)}{right}"
        if is_exactly(value, *DICTS):
            parts = [f"{short(k, 0)}: {short(v, depth - 1)}" for k, v in islice(value.items(), items)]
        else:
            parts = [short(item, depth - 1) for item in islice(value, items)]
        return left + ", ".join(parts + ["..."] * (len(value) > items)) + right
    return f"<{type_name(value)}>"


def listing(items: Any, limit: int = MAX_ITEMS) -> str:
    return short(list(islice(items, limit + 1)), items=limit)


def keys_of(value: Any) -> list[Any]:
    if is_exactly(value, *DICTS):
        return list(islice(value, 2000))
    if is_from(value, "pandas", "DataFrame"):
        return list(value.columns[:2000])
    return list(value.index[:2000]) if is_from(value, "pandas", "Series") else []


def describe(value: Any) -> str | None:
    """What follows "x is", or None for things that explain nothing, such as modules."""
    if issubclass(type(value), (types.ModuleType, types.FunctionType, types.BuiltinFunctionType, type)):
        return None
    name = type_name(value)
    if is_from(value, "pandas", "DataFrame"):
        count = len(value.columns)
        row = f"; its first row is {listing(value.iloc[0, :8], 8)}" if len(value) else ""
        columns = f"{count} column{'s' * (count != 1)}: {listing(value.columns, MAX_COLUMNS)}"
        return f"a DataFrame with {len(value)} rows and {columns}{row}"
    if is_from(value, "pandas", "Series"):
        return f"a Series of {len(value)} values of dtype {value.dtype}: {listing(value.iloc[:5], 4)}"
    if is_from(value, "numpy", "ndarray"):
        return f"an array of shape {value.shape} and dtype {value.dtype}"
    if is_exactly(value, *DICTS):
        return f"a {name} with the keys {listing(value)}"
    if is_exactly(value, list, tuple, set, frozenset):
        return f"a {name} of length {len(value)}: {short(value)}"
    shown = short(value)
    if shown == f"<{name}>":
        return f"an object of type {name}"
    return "None" if value is None else shown if shown.startswith("<") else f"the {name} {shown}"
