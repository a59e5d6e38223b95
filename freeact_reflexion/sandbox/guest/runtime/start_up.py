"""Fits the sandbox's first process to its Python and to the host, before it imports the kernel's packages."""

from __future__ import annotations

import base64
import importlib.machinery
import json
import os
import platform
import site
import sys
import time
from typing import Any

from . import no_procfs, packages

ZONES = "/usr/share/zoneinfo"


def adapt(settings: dict[str, Any]) -> None:
    if settings["time_zone"]:
        _set_time_zone(settings)
    if settings["lent"]:
        _borrow(os.path.join(settings["lent"], "site-packages"))
    if settings["memory"] and no_procfs.is_needed():
        no_procfs.install()
        os.environ.update(no_procfs.resource_variables(settings["memory"]))
    _extend_environment(packages.site_packages(settings["packages"]), settings["is_projects"])


def describe(settings: dict[str, Any]) -> None:
    """Tell the host now what a model's first request needs, so that the model can think while the kernel starts."""
    if settings["describe"]:
        from ..services import surroundings

        found = surroundings.describe(**settings["describe"], layers=packages.layers(settings))
        print(json.dumps({"msg_type": "described", "content": found}), flush=True)


def _set_time_zone(settings: dict[str, Any]) -> None:
    name, rules = settings["time_zone"]["name"], base64.b64decode(settings["time_zone"]["rules"])
    settings["env"].pop("TZ", None)
    if rules and not os.path.exists(os.path.join(ZONES, name)):
        folder = os.path.join(settings["scratch"], "zoneinfo")
        os.makedirs(os.path.dirname(path := os.path.join(folder, name)))
        with open(path, "wb") as file:
            file.write(rules)
        # Libraries with zones of their own, such as ICU, need TZ to be a name. Only glibc can be told where it is.
        if name != "Local" and not os.path.exists(f"{ZONES}/UTC") and platform.libc_ver()[0] == "glibc":
            os.environ["TZDIR"] = folder
        else:
            name = path
    os.environ["TZ"] = name
    time.tzset()


def _borrow(folder: str) -> None:
    """Make the host's ipykernel importable, after the project's own packages."""
    sys.path.append(folder)
    zmq = importlib.machinery.PathFinder.find_spec("zmq")
    if zmq and str(zmq.origin).startswith(folder):
        os.environ["PYZMQ_BACKEND"] = f"{__package__}.no_sockets"
        importlib.import_module("zmq")
        del os.environ["PYZMQ_BACKEND"]


def _extend_environment(folder: str, is_projects: bool) -> None:
    """Have programs that actions start see what the kernel does, editable installs too."""
    lines = [f"import site; site.addsitedir({path!r})\n" for path in site.getsitepackages() if is_projects]
    draft = os.path.join(folder, f"start-up-{os.urandom(4).hex()}")
    try:
        os.makedirs(folder, exist_ok=True)
        with open(draft, "w", encoding="utf-8") as file:
            file.writelines([*lines, no_procfs.start_up_line()])
        os.replace(draft, os.path.join(folder, "start-up.pth"))
    except OSError:
        pass  # Read-only, as when a skill is tried out.
