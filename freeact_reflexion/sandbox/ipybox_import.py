"""Imports ipybox's kernel client without running the rest of ipybox.

`ipybox/__init__.py` pulls in an MCP code generator, which takes seconds and is not used here. Nor are the libraries
with which the client would reach a gateway. `sys.modules` is left alone, so `import ipybox` gets the real package.
"""

import builtins
import importlib.util
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

_UNUSED = ("aiohttp", "tornado")


def _load(name: str) -> ModuleType:
    package = importlib.util.find_spec("ipybox")
    if not (package and package.origin):
        raise ModuleNotFoundError("No module named 'ipybox'")
    file = Path(package.origin).parent.joinpath(*name.split(".")[1:]).with_suffix(".py")
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    vars(module)["__builtins__"] = {**vars(builtins), "__import__": _import}
    spec.loader.exec_module(module)
    return module


def _import(name: str, own: Any = None, local: Any = None, wanted: Any = (), level: int = 0) -> ModuleType:
    """What an import statement does inside ipybox's modules."""
    if name.startswith("ipybox."):
        return _load(name)
    if name.partition(".")[0] not in _UNUSED:
        return builtins.__import__(name, own, local, wanted, level)
    stand_in = ModuleType(name)
    vars(stand_in).update(dict.fromkeys(wanted or ()))
    return stand_in


if TYPE_CHECKING:
    from ipybox.kernel_mgr.client import KernelClient as KernelClient
else:
    KernelClient = _load("ipybox.kernel_mgr.client").KernelClient
