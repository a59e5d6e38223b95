"""Imports ipybox's kernel client without running the rest of ipybox.

`ipybox/__init__.py` pulls in an MCP code generator, which takes seconds and is not used here.
"""

import importlib
import importlib.util
import sys
from typing import TYPE_CHECKING, Any


def _import_client() -> Any:
    name = "ipybox.kernel_mgr.client"
    spec = None if "ipybox" in sys.modules else importlib.util.find_spec("ipybox")
    if spec is None:
        return importlib.import_module(name)
    sys.modules["ipybox"] = importlib.util.module_from_spec(spec)
    try:
        return importlib.import_module(name)
    finally:  # A later `import ipybox` must get the real package.
        for loaded in [m for m in sys.modules if m.partition(".")[0] == "ipybox"]:
            del sys.modules[loaded]


if TYPE_CHECKING:
    from ipybox.kernel_mgr.client import KernelClient as KernelClient
else:
    KernelClient = _import_client().KernelClient
