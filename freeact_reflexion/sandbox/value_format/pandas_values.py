"""The nodes for pandas: frames, series, indexes, and a column of each dtype."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np
import pandas as pd

from . import time_zones
from .packing import Node, Packer, Unpacker, UnsupportedError

# By the kind of NumPy dtype that they hold.
_NULLABLE = {
    "i": pd.arrays.IntegerArray,
    "u": pd.arrays.IntegerArray,
    "f": pd.arrays.FloatingArray,
    "b": pd.arrays.BooleanArray,
}


def node(packer: Packer, value: Any) -> Node | None:
    """None if the value is not one of pandas'."""
    if value is pd.NA or value is pd.NaT:
        return {"kind": "NA" if value is pd.NA else "NaT"}
    if isinstance(value, pd.Timestamp | pd.Timedelta | pd.Period | pd.Interval):
        return {"kind": "element", "of": _index(packer, pd.Index([value]))}
    if isinstance(value, pd.Index):
        return _index(packer, value)
    if isinstance(value, pd.api.extensions.ExtensionArray):
        return _column(packer, value)
    if isinstance(value, pd.Series):
        parts = {"index": _index(packer, value.index), "name": packer.node(value.name)}
        return {"kind": "series", "column": _column(packer, value.array), **parts}
    if not isinstance(value, pd.DataFrame):
        return None
    columns = []
    for name, column in value.items():
        try:
            columns.append(_column(packer, column.array))
        except UnsupportedError as error:
            raise UnsupportedError(f"{error}, at the column {name!r}") from None
    axes = {"index": _index(packer, value.index), "names": _index(packer, value.columns)}
    return {"kind": "frame", "columns": columns, **axes}


def _index(packer: Packer, index: Any) -> Node:
    names = packer.node(list(index.names))
    if isinstance(index, pd.RangeIndex):
        return {"kind": "range", "items": [index.start, index.stop, index.step], "names": names}
    if isinstance(index, pd.MultiIndex):
        levels, codes = [_index(packer, level) for level in index.levels], list(map(packer.array, index.codes))
        return {"kind": "levels", "levels": levels, "codes": codes, "names": names}
    return {"kind": "index", "column": _column(packer, index.array), "frequency": _frequency(index), "names": names}


def _frequency(index: Any) -> str | None:
    """None also where the name does not say it all, as for business days with holidays of one's own."""
    if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex) and index.freq is not None:
        with contextlib.suppress(ValueError):
            if pd.tseries.frequencies.to_offset(index.freqstr) == index.freq:
                return str(index.freqstr)
    return None


def _column(packer: Packer, array: Any) -> Node:
    dtype = array.dtype
    if isinstance(dtype, pd.StringDtype):
        # The usual storage depends on whether pyarrow is installed, so each side takes its own.
        storage = None if dtype.storage == pd.StringDtype().storage else dtype.storage
        items = array.to_numpy(dtype=object, na_value=None).tolist()
        return {"kind": "strings", "items": items, "storage": storage, "has_NA": dtype.na_value is pd.NA}
    if isinstance(dtype, pd.CategoricalDtype):
        parts = {"codes": packer.array(array.codes), "categories": _index(packer, dtype.categories)}
        return {"kind": "category", "ordered": bool(dtype.ordered), **parts}
    if isinstance(dtype, pd.DatetimeTZDtype):
        utc = packer.array(array.tz_convert(None).to_numpy())
        return {"kind": "zoned", "utc": utc, "zone": time_zones.name_of(dtype.tz)}
    if isinstance(dtype, pd.PeriodDtype):
        return {"kind": "periods", "ordinals": packer.array(array.asi8), "dtype": dtype.name}
    if isinstance(dtype, pd.IntervalDtype):
        ends = [_index(packer, array.left), _index(packer, array.right)]
        return {"kind": "spans", "ends": ends, "closed": array.closed}
    if type(array) in _NULLABLE.values():
        filled = array.to_numpy(dtype=dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return {"kind": "masked", "filled": packer.array(filled), "missing": packer.array(array.isna())}
    if isinstance(dtype, pd.ArrowDtype):
        return {"kind": "arrow", "part": packer.part(_as_arrow(array))}
    if isinstance(dtype, np.dtype) or isinstance(array, pd.arrays.NumpyExtensionArray):
        return packer.array(np.asarray(array))
    raise UnsupportedError(f"holds values of the dtype {dtype}")


def value(unpacker: Unpacker, node: Node) -> Any:
    def read(key: str) -> Any:
        return unpacker.value(node[key])

    match node["kind"]:
        case "NA":
            return pd.NA
        case "NaT":
            return pd.NaT
        case "frame":
            columns = dict(enumerate(map(_series, read("columns"))))
            if len(set(map(len, columns.values()))) > 1:
                raise ValueError("the columns differ in length")
            index = read("index")
            frame = pd.DataFrame(columns, copy=False) if columns else pd.DataFrame(index=index)
            frame.index, frame.columns = index, read("names")
            return frame
        case "series":
            series = _series(read("column"))
            series.index, series.name = read("index"), read("name")
            return series
        case "range":
            return pd.RangeIndex(*node["items"], name=read("names")[0])
        case "levels":
            return pd.MultiIndex(read("levels"), read("codes"), names=read("names"))
        case "index":
            column = read("column")
            index = pd.Index(column, dtype=column.dtype, name=read("names")[0], tupleize_cols=False)
            if node["frequency"]:
                with contextlib.suppress(ValueError):  # The other side's pandas may spell it differently.
                    index.freq = node["frequency"]
            return index
        case "strings":
            return _strings(node, read("items"))
        case "category":
            return pd.Categorical.from_codes(read("codes"), read("categories"), node["ordered"])
        case "zoned":
            return pd.DatetimeIndex(read("utc")).tz_localize("UTC").tz_convert(time_zones.zone(node["zone"])).array
        case "periods":
            return pd.arrays.PeriodArray(read("ordinals"), dtype=pd.PeriodDtype(node["dtype"]))
        case "spans":
            left, right = read("ends")
            return pd.arrays.IntervalArray.from_arrays(left, right, closed=node["closed"])
        case "masked":
            filled = read("filled")
            return _NULLABLE[filled.dtype.kind](filled, read("missing"))
        case "arrow":
            return _from_arrow(unpacker.part(node["part"]))
    raise ValueError("a value is of no known kind")


def _series(column: Any) -> Any:
    """The dtype is named, or pandas would make a column of objects into one of texts or dates."""
    return pd.Series(column, dtype=column.dtype, copy=False)


def _strings(node: Node, texts: list[str | None]) -> Any:
    items = np.fromiter(texts, dtype=object, count=len(texts))
    missing = {} if node["has_NA"] else {"na_value": np.nan}
    for storage in (node["storage"], "python"):
        # pyarrow may be absent, or refuse a lone surrogate. Before 2.3, pandas has no `na_value`.
        with contextlib.suppress(ImportError, TypeError, ValueError):
            return pd.array(items, dtype=pd.StringDtype(storage, **missing))
    items[pd.isna(items)] = np.nan
    return items


def _as_arrow(array: Any) -> Any:
    import pyarrow  # type: ignore[import-untyped]

    table, sink = pyarrow.table({"column": pyarrow.array(array)}), pyarrow.BufferOutputStream()
    with pyarrow.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def _from_arrow(data: bytes) -> Any:
    import pyarrow

    column = pyarrow.ipc.open_stream(data).read_all().column(0)
    column.validate(full=True)  # Arrow trusts the offsets in what it reads.
    return pd.arrays.ArrowExtensionArray(column)
