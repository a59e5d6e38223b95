"""Pickles one variable, so that it can be loaded apart from the others and still share objects with them.

A variable is two pickles: its value, and a list of the mutable objects in it. A later variable that holds one of
those refers to it by its place in that list.
"""

from __future__ import annotations

import functools
import io
import linecache
import operator
import pickle
import sys
from collections.abc import Iterator
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from . import namespace, rebuilding

PROTOCOL = 5

_FILES = (io.TextIOWrapper, io.BufferedReader, io.BufferedWriter, io.BufferedRandom, io.FileIO)
_IMPORTABLE = (type, FunctionType, BuiltinFunctionType, ModuleType)
_FUNCTION_ATTRIBUTES = "name qualname module doc defaults kwdefaults annotations dict"
_END_OF_FRAME = frozenset(["end of frame"])
_CachedFunction = type(functools.cache(len))


class Shared:
    """The objects that the variables so far hold, and the `packages` of their classes."""

    def __init__(self) -> None:
        self.places: dict[int, Any] = {id(value): name for name, value in namespace.fixtures().items()}
        self.packages: set[str] = set()
        self.is_value: dict[type, bool] = {pickle.PickleBuffer: True, type(None): True}
        self._kept: list[Any] = []  # An id is unique only while its object lives.

    def add(self, name: str, objects: list[Any]) -> None:
        self._kept.append(objects)
        self.places.update((id(held), (name, place)) for place, held in enumerate(objects))


class VariablePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """`has_code` says whether the variable holds compiled code."""

    def __init__(self, file: Any, shared: Shared) -> None:
        super().__init__(file, PROTOCOL)
        self.has_code = False
        self._shared = shared
        self._objects: dict[int, Any] = {}
        self._namespace = namespace.current()
        self._view: object = None
        self._open_frames = 0

    def dump_variable(self, name: str, value: object) -> None:
        self.dump(value)
        objects = list(self._objects.values())
        self.dump(objects)  # These are all in the memo, so it takes a few bytes for each.
        self._shared.add(name, objects)

    def persistent_id(self, held: Any) -> Any:
        kind, shared = type(held), self._shared
        if (place := shared.places.get(id(held))) is not None:
            return place
        if held is _END_OF_FRAME:
            self._open_frames -= 1
        if (is_value := shared.is_value.get(kind)) is None:
            is_value = shared.is_value[kind] = _is_value(kind)
            shared.packages.add(str(kind.__module__).partition(".")[0])
        if is_value or self._open_frames:
            return None
        if not issubclass(kind, _IMPORTABLE) or getattr(held, "__module__", "") == "__main__":
            self._objects[id(held)] = held
        return None

    def reducer_override(self, held: Any) -> Any:
        kind = type(held)
        self.has_code |= kind is CodeType
        if kind is FunctionType and held.__globals__ is self._namespace:  # cloudpickle would copy its globals.
            attributes = {f"__{name}__": getattr(held, f"__{name}__") for name in _FUNCTION_ATTRIBUTES.split()}
            return _with_attributes(rebuilding.function, (held.__code__, held.__closure__, _source(held)), attributes)
        if kind is CellType:
            return _with_attributes(rebuilding.cell, (), _cell_attributes(held))
        if kind is _CachedFunction and held.__module__ == "__main__":
            return rebuilding.cached, (held.__wrapped__, held.cache_parameters())
        if kind is ModuleType and sys.modules.get(name := held.__name__) is held:
            return rebuilding.module, (name, _submodules(name))
        if kind in _FILES:  # cloudpickle would read it, and make it a text in memory.
            if not held.closed:
                raise pickle.PicklingError("an open file")
            return rebuilding.closed_file, (getattr(held, "name", ""), kind is io.TextIOWrapper)
        if (kind.__module__, kind.__name__) == ("numpy", "memmap") and held.filename:
            raise pickle.PicklingError("an array that is mapped to a file")  # A copy would no longer write to it.
        if kind.__name__ in ("DataFrame", "Series"):
            package = kind.__module__.partition(".")[0]
            if package == "pandas" and held is not self._view:
                return self._reduce_pandas(held)
            if package == "polars":
                return _in_one_chunk(held).__reduce_ex__(PROTOCOL)
        return super().reducer_override(held)

    def _reduce_pandas(self, frame: Any) -> tuple[Any, ...]:
        """Frames share their parts until one is written to. Loaded, they would share them for good.

        So this pickles a view, which has array objects of its own, and offers none of its parts to other variables.
        """
        self._view = frame.iloc[0 : len(frame)]
        self._open_frames += 1
        return operator.getitem, ((self._view, _END_OF_FRAME), 0)


def _in_one_chunk(table: Any) -> Any:
    """To join chunks, polars' own pickling waits for its threads, which a fork lacks. `Series.rechunk` needs none."""
    if type(table).__name__ == "Series":
        return table.rechunk()
    if max(table.n_chunks("all"), default=0) > 1:
        return type(table)({column.name: column.rechunk() for column in table.get_columns()})
    return table


def _is_value(kind: type) -> bool:
    """Whether a copy is as good as the object. If a dtype were shared, one array's loss would cost all the others."""
    if kind.__module__ == "__main__" or issubclass(kind, _IMPORTABLE):
        return False
    hashing: object = kind.__hash__
    is_compiled_function = "__call__" in vars(kind) and "__name__" in vars(kind)  # Cython's, or a ufunc.
    return is_compiled_function or hashing not in (None, object.__hash__)


def _with_attributes(make: Any, arguments: tuple[Any, ...], attributes: dict[str, Any]) -> tuple[Any, ...]:
    """The attributes are set once the object exists, so they may refer to it."""
    return make, arguments, attributes, None, None, rebuilding.set_attributes


def _cell_attributes(cell: CellType) -> dict[str, Any]:
    try:
        return {"cell_contents": cell.cell_contents}
    except ValueError:
        return {}


def _source(function: FunctionType) -> list[str]:
    code = function.__code__
    return linecache.getlines(code.co_filename)[code.co_firstlineno - 1 : max(_line_numbers(code), default=0)]


def _line_numbers(code: CodeType) -> Iterator[int]:
    yield from (line for _, _, line in code.co_lines() if line)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _line_numbers(constant)


def _submodules(name: str) -> list[str]:
    return [other for other in list(sys.modules) if other.startswith(f"{name}.") and "._" not in other[len(name) :]]
