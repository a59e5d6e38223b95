"""Runs a project's setup command, in the environment that later sandboxes will run on."""

from __future__ import annotations

import os
import subprocess
import sys
import sysconfig

from ..runtime.shell import SHELL

MAX_SCRIPT_BYTES = 2_000


class SetupError(Exception):
    pass


def run(command: str) -> None:
    _adopt_scripts(sysconfig.get_path("scripts"), os.path.dirname(sys.executable))
    if code := subprocess.call([SHELL, "-c", command], stdin=subprocess.DEVNULL):
        raise SetupError(f"exit status {code}")


def _adopt_scripts(image: str, environment: str) -> None:
    """Copy the image's commands, such as pytest, so that they run on this environment and see its packages."""
    for name in set(os.listdir(image)) - set(os.listdir(environment)):
        path = os.path.join(image, name)
        if not os.path.isfile(path) or os.path.getsize(path) > MAX_SCRIPT_BYTES:
            continue
        with open(path, "rb") as file:
            first, rest = file.readline(), file.read()
        if first.startswith(b"#!") and b"python" in first:
            with open(os.path.join(environment, name), "wb") as file:
                file.write(b"#!%s\n%s" % (os.fsencode(sys.executable), rest))
            os.chmod(os.path.join(environment, name), 0o755)
