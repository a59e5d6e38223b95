"""Jobs that the host has the kernel do for it, so that the host never imports or follows a thing."""

from __future__ import annotations

import importlib.util
import json
import sys
from typing import Any

from . import values

_result: dict[str, Any] = {}


def serve(request: str) -> None:
    job, arguments = json.loads(request)
    module, _, name = job.partition(".")
    _result["value"] = getattr(importlib.import_module(f"{__package__}.{module}"), name)(**arguments)


def take() -> dict[str, Any]:
    """The last job's value, for the reply."""
    return {"value": _result.pop("value")} if _result else {}


def module_source(name: str) -> str:
    spec = importlib.util.find_spec(name)
    if spec is None:
        raise ModuleNotFoundError(f"No module named {name!r}")
    if not (spec.origin or "").endswith(".py"):
        raise ImportError(f"{name} has no Python source")
    with open(str(spec.origin), "rb") as file:
        return importlib.util.decode_source(file.read())


def importable(name: str) -> bool:
    return name in sys.modules or importlib.util.find_spec(name) is not None


def distributions(modules: list[str]) -> list[str]:
    """The installed packages that provide these top-level modules."""
    from importlib.metadata import packages_distributions

    outside = [name for name in modules if name not in getattr(sys, "stdlib_module_names", ())]
    provided = packages_distributions() if outside else {}
    return sorted({package for name in outside for package in provided.get(name, [])})


def variables() -> dict[str, str]:
    from IPython.core.getipython import get_ipython

    shell: Any = get_ipython()
    own = {k: v for k, v in shell.user_ns.items() if not k.startswith("_") and k not in shell.user_ns_hidden}
    described = {name: values.describe(value) for name, value in own.items()}
    return {name: text for name, text in described.items() if text}
