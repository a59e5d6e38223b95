"""The guest's code as it is sent at each start, and the script that unpacks and runs it.

It arrives as the first message, so no image needs it baked in and no engine needs to see this package's folder.
Variables travel the same way, out of sight of `docker inspect`. Nothing here is kept from one sandbox to the next.
"""

import base64
import compileall
import importlib.resources
import importlib.util
import os
import sys
from functools import cache
from pathlib import Path
from typing import Any

# The imports make much that lives on and little garbage, so collection waits for `main`. Python itself passes over
# bytecode that does not match its version, or the time and size of the source.
BOOTSTRAP = """
import gc
gc.disable()
import binascii, json, os, sys, tempfile
sys.path[:] = [path for path in sys.path if path]

def unpack(folder, cache_tag, files):
    for name, (source, changed, bytecode) in files.items():
        parent, base = os.path.split(path := os.path.join(folder, name))
        if not os.path.isdir(parent):
            os.makedirs(os.path.join(parent, "__pycache__"))
        with open(path, "wb") as file:
            file.write(source.encode())
        if bytecode and cache_tag == sys.implementation.cache_tag:
            os.utime(path, (changed, changed))
            with open(os.path.join(parent, "__pycache__", f"{base[:-3]}.{cache_tag}.pyc"), "wb") as file:
                file.write(binascii.a2b_base64(bytecode))
    sys.path.append(folder)

pieces = [b""]
while b"\\n" not in pieces[-1]:
    pieces.append(os.read(0, 2**20) or sys.exit())
line, _, later_messages = b"".join(pieces).partition(b"\\n")
first = json.loads(line)
del pieces, line
scratch = first["settings"]["scratch"] = tempfile.mkdtemp()
unpack(os.path.join(scratch, "guest"), **first.pop("code"))
from freeact_guest.runtime.start_up import adapt, describe
adapt(first["settings"])
describe(first["settings"])
from freeact_guest.runtime.supervisor import main
main(first["settings"], later_messages)
"""


@cache
def guest_code() -> dict[str, Any]:
    """cloudpickle lies beside the guest's package, last on the path, for an image that was built without it."""
    own, lent = Path(__file__).with_name("guest"), Path(str(importlib.resources.files("cloudpickle")))
    files = _package("freeact_guest", own) | _package("cloudpickle", lent)
    return {"cache_tag": sys.implementation.cache_tag, "files": files}


def _package(name: str, folder: Path) -> dict[str, tuple[str, int, str]]:
    """Each module's source, its time, and the bytecode that our installation has for it. A folder's own come first."""
    if not sys.dont_write_bytecode and os.access(folder, os.W_OK):
        compileall.compile_dir(
            folder, quiet=2, optimize=0
        )  # The host never imports it, and not all installers compile.
    files = {}
    for file in sorted(folder.rglob("*.py"), key=lambda file: file.parent.parts):
        compiled = Path(importlib.util.cache_from_source(str(file), optimization=""))
        bytecode = base64.b64encode(compiled.read_bytes()).decode() if os.access(compiled, os.R_OK) else ""
        path = f"{name}/{file.relative_to(folder).as_posix()}"
        files[path] = file.read_bytes().decode(), int(file.stat().st_mtime), bytecode
    return files
