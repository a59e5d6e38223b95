"""Packs a value into bytes, and unpacks bytes that are not trusted.

The bytes are the binary parts, then a JSON tree that refers to them, then that tree's length. In the tree, a JSON
object always stands for a value that JSON lacks, and its `kind` says which.
"""

from __future__ import annotations

import datetime
import decimal
import io
import json
import sys
import uuid
from collections.abc import Callable
from typing import Any

from . import time_zones

MAX_BYTES = 2**30
LENGTH_BYTES = 8
# Python refuses to write a much longer number in decimal.
MAX_DECIMAL_BITS = 4096

Node = dict[str, Any]


class UnsupportedError(Exception):
    """The value cannot be moved. The message goes on from its name, as in "holds a set"."""


def unsupported(value: object) -> UnsupportedError:
    kind = type(value)
    library = "" if kind.__module__ in ("builtins", "__main__") else f"{kind.__module__.partition('.')[0]}."
    return UnsupportedError(f"holds a value of the type {library}{kind.__name__}")


def pack(value: object) -> memoryview:
    packer = Packer()
    try:
        tree = json.dumps(packer.node(value), separators=(",", ":")).encode()
    except RecursionError:
        raise UnsupportedError("holds itself, or is nested too deeply") from None
    packer.part(tree)
    packer.file.write(len(tree).to_bytes(LENGTH_BYTES, "big"))
    return packer.file.getbuffer()


def split(data: memoryview) -> tuple[memoryview, bytes]:
    """The binary parts, and the tree's JSON."""
    start = len(data) - LENGTH_BYTES - int.from_bytes(data[-LENGTH_BYTES:], "big")
    if start < 0:
        raise ValueError("the data is cut off")
    return data[:start], bytes(data[start:-LENGTH_BYTES])


class Packer:
    def __init__(self) -> None:
        self.file = io.BytesIO()

    def node(self, value: Any) -> Any:
        if isinstance(value, int) and value.bit_length() > MAX_DECIMAL_BITS:
            return {"kind": "int", "text": hex(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, list):
            return [self.node(item) for item in value]
        if isinstance(value, tuple):
            return {"kind": "tuple", "items": self.node(list(value))}
        if isinstance(value, dict):
            return {"kind": "dict", "keys": self.node(list(value)), "items": self.node(list(value.values()))}
        if isinstance(value, bytes | bytearray):
            return {"kind": "bytes", "part": self.part(value)}
        if "pandas" in sys.modules:  # Before dates, since a Timestamp is one.
            from . import pandas_values

            if node := pandas_values.node(self, value):
                return node
        numpy = sys.modules.get("numpy")
        if numpy and isinstance(value, numpy.ndarray):
            return self.array(value)
        if numpy and isinstance(value, numpy.generic):
            is_number = value.dtype.kind in "biuf" and value.dtype.itemsize <= 8
            return value.item() if is_number else {"kind": "element", "of": self.array(numpy.array([value]))}
        return _standard_node(value)

    def array(self, array: Any) -> Node:
        import numpy

        if hasattr(array, "mask") and not isinstance(array, numpy.recarray):
            raise unsupported(array)
        array = numpy.asarray(array)
        if array.dtype == object:
            return {"kind": "objects", "shape": array.shape, "items": self.node(array.ravel().tolist())}
        if array.dtype.hasobject:
            raise UnsupportedError(f"holds an array of the dtype {array.dtype}")
        place = self._written(array.nbytes, lambda: numpy.save(self.file, array, allow_pickle=False))
        return {"kind": "array", "part": place}

    def part(self, data: Any) -> list[int]:
        return self._written(len(data), lambda: self.file.write(data))

    def _written(self, size: int, write: Callable[[], object]) -> list[int]:
        start = self.file.tell()
        if start + size > MAX_BYTES:
            raise UnsupportedError(f"is over the limit of {MAX_BYTES >> 20:,} MB")
        write()
        return [start, self.file.tell()]


def _standard_node(value: object) -> Node:
    if isinstance(value, datetime.datetime | datetime.time):
        kind = "datetime" if isinstance(value, datetime.datetime) else "time"
        text = value.replace(tzinfo=None).isoformat()
        return {"kind": kind, "text": text, "zone": time_zones.name_of(value.tzinfo), "fold": value.fold}
    if isinstance(value, datetime.date):
        return {"kind": "date", "text": value.isoformat()}
    if isinstance(value, datetime.timedelta):
        return {"kind": "timedelta", "items": [value.days, value.seconds, value.microseconds]}
    if isinstance(value, decimal.Decimal | uuid.UUID):
        return {"kind": "decimal" if isinstance(value, decimal.Decimal) else "uuid", "text": str(value)}
    raise unsupported(value)


class Unpacker:
    """The tree chooses only among the constructors that are written out here. Bad data may raise anything.

    The value's own texts pass through `on_text`. Those of the format, such as a time zone's name, do not.
    """

    def __init__(self, parts: memoryview, on_text: Callable[[str], str] = str) -> None:
        self._on_text = on_text
        self._parts = parts
        self._unread = len(parts)

    def value(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.value(item) for item in node]
        if not isinstance(node, dict):
            return self._on_text(node) if isinstance(node, str) else node
        match node["kind"]:
            case "int":
                return int(node["text"], 16)
            case "tuple":
                return tuple(self.value(node["items"]))
            case "dict":
                return dict(zip(self.value(node["keys"]), self.value(node["items"]), strict=True))
            case "bytes":
                return self.part(node["part"])
            case "element":
                return self.value(node["of"])[0]
            case "array" | "objects":
                return self._array(node)
            case "datetime" | "time":
                kind = datetime.datetime if node["kind"] == "datetime" else datetime.time
                return kind.fromisoformat(node["text"]).replace(tzinfo=time_zones.zone(node["zone"]), fold=node["fold"])
            case "date":
                return datetime.date.fromisoformat(node["text"])
            case "timedelta":
                return datetime.timedelta(*node["items"])
            case "decimal":
                return decimal.Decimal(node["text"])
            case "uuid":
                return uuid.UUID(node["text"])
        from . import pandas_values

        return pandas_values.value(self, node)

    def part(self, place: list[int]) -> bytes:
        """A tree that named one part many times could fill the memory."""
        start, end = place
        data = self._parts[start:end]
        self._unread -= len(data)
        if self._unread < 0:
            raise ValueError("a part is used twice")
        return bytes(data)

    def _array(self, node: Node) -> Any:
        import numpy

        if node["kind"] == "array":
            return numpy.lib.format.read_array(io.BytesIO(self.part(node["part"])), allow_pickle=False)
        items = self.value(node["items"])
        return numpy.fromiter(items, dtype=object, count=len(items)).reshape(node["shape"])
