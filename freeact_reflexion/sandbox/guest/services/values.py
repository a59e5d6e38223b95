"""Jobs that put the host's values into this kernel, and hand a variable's value out in pieces.

The host sends the `sources` of its package `value_format` along, so that both sides run the same code.
"""

from __future__ import annotations

import base64
import importlib
import importlib.abc
import json
import sys
import types
from importlib.machinery import ModuleSpec
from typing import Any

from ..runtime import namespace

_PACKAGE = "freeact_value_format"
_packed: dict[str, memoryview] = {}


def put(sources: dict[str, str], path: str, only_missing: bool) -> None:
    packing = _packing(sources)
    with open(path, "rb") as file:
        parts, tree = packing.split(memoryview(file.read()))
    variables, values = namespace.current(), packing.Unpacker(parts).value(json.loads(tree))
    variables.update({name: value for name, value in values.items() if not (only_missing and name in variables)})


def pack(sources: dict[str, str], name: str, key: str) -> dict[str, Any]:
    """Return the `size` of the packed value, or the `problem` with it, or the `names` that do exist."""
    if name not in (variables := namespace.own_variables()):
        return {"names": list(variables)[:1000]}
    packing = _packing(sources)
    try:
        _packed[key] = packing.pack(variables[name])
    except packing.UnsupportedError as error:
        return {"problem": str(error)}
    return {"size": len(_packed[key])}


def read(key: str, offset: int, size: int) -> str:
    return base64.b64encode(_packed[key][offset : offset + size]).decode()


def drop(key: str) -> None:
    _packed.pop(key, None)


def _packing(sources: dict[str, str]) -> Any:
    if not any(isinstance(finder, _SourceImporter) for finder in sys.meta_path):
        sys.meta_path.append(_SourceImporter(sources))
    return importlib.import_module(f"{_PACKAGE}.packing")


class _SourceImporter(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Imports from memory, since a restore of the scratch space would take files away."""

    def __init__(self, sources: dict[str, str]) -> None:
        self._sources = {f"{_PACKAGE}.{name}".removesuffix(".__init__"): text for name, text in sources.items()}

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=name == _PACKAGE) if name in self._sources else None

    def exec_module(self, module: types.ModuleType) -> None:
        exec(compile(self._sources[module.__name__], f"<{module.__name__}>", "exec"), vars(module))
