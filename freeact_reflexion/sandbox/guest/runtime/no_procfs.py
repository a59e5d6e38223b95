"""Lets common libraries work where `/proc` can be seen but not read, as in the native sandbox.

Granting it would show the command lines of the user's other processes. Each of these libraries can do without it, but
takes that way only if `/proc` is absent. This file also runs at the start of every Python that the sandbox starts.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # Importing `typing` would slow every start.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def is_needed() -> bool:
    try:
        os.close(os.open("/proc/self/maps", os.O_RDONLY))
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def resource_variables(memory: int) -> dict[str, str]:
    """duckdb reads its limits from `/proc/self/cgroup`, unless these give them."""
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return {
        "SLURM_CPUS_ON_NODE": str(len(os.sched_getaffinity(0))),
        "SLURM_MEM_PER_NODE": str(min(memory, physical) >> 20),
    }


def start_up_line() -> str:
    """For a `.pth` file or `sitecustomize`: one line that does `install` in another process."""
    if not is_needed():
        return ""
    with open(__file__, encoding="utf-8") as file:
        return f"import sys; exec({file.read() + 'install()'!r}, {{'__name__': 'no_procfs'}})\n"


def install() -> None:
    if is_needed():
        sys.meta_path.insert(0, _AdjustingFinder())


def _physical_cores() -> int:
    cores = set()
    for number in os.sched_getaffinity(0):
        try:
            with open(f"/sys/devices/system/cpu/cpu{number}/topology/thread_siblings_list") as file:
                cores.add(file.read())
        except OSError:
            cores.add(str(number))
    return len(cores)


# By module, the globals to set once it has run. loky runs the workers of joblib, and so of scikit-learn's `n_jobs`.
_ADJUSTMENTS: dict[str, Callable[[], dict[str, object]]] = {
    "threadpoolctl": lambda: {"_HAS_PROCFS": False},
    "loky.process_executor": lambda: {"_USE_PSUTIL": False},
    "loky.backend.utils": lambda: {"psutil": None},
    "loky.backend.context": lambda: {"physical_cores_cache": _physical_cores()},
}


class _AdjustingFinder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        adjustment = _ADJUSTMENTS.get(name.removeprefix("joblib.externals."))
        if not adjustment:
            return None
        others = (finder for finder in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def exec_module(module: Any) -> None:
                execute(module)
                vars(module).update(adjustment())

            vars(spec.loader)["exec_module"] = exec_module
        return spec
