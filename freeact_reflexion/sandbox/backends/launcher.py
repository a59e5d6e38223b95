"""A script, run by the native backend, that does what a container runtime would.

It starts the supervisor under the operating system's confinement, stays outside that confinement
itself, and ends every process and the scratch space once the supervisor or the owner is gone.
Since the confinement hides `/proc`, it also lists the sandbox's processes when the supervisor asks.
"""

import contextlib
import ctypes
import importlib.machinery
import json
import os
import select
import shutil
import signal
import socket
import struct
import sys
import tempfile
import types
from typing import Any

_PR_SET_CHILD_SUBREAPER = 36
_LANDLOCK_CREATE, _LANDLOCK_ADD, _LANDLOCK_RESTRICT = 444, 445, 446
_FS_REFER, _FS_RESOLVE_UNIX = 1 << 13, 1 << 16
_SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS = 3
_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_MS_NOSUID_NODEV, _MS_RECURSIVE_SLAVE = 0x6, 0x84000
_MS_BIND, _MS_REMOUNT_READ_ONLY = 0x1000, 0x21
SHARED_MEMORY = "/dev/shm"
# What Linux allows a confined process, and nono's profile for macOS does not.
SEATBELT_RULES = (
    # To follow a link, Seatbelt must be allowed to look at it. /etc, /tmp and /var are links, and so is many a Python.
    "(allow file-read-metadata)",
    # multiprocessing's locks are named semaphores, and it unlinks its shared memory.
    "(allow ipc-posix-sem*)",
    "(allow ipc-posix-shm*)",
)

libc = ctypes.CDLL(None, use_errno=True)


def own_shared_memory(rules: dict[str, Any]) -> bool:
    """Give this process a `/dev/shm` of its own, where the system allows mount namespaces. Say whether it did."""
    if sys.platform != "linux" or any(path.startswith(f"{SHARED_MEMORY}/") for path in rules["read"]):
        return False
    for namespaces in (_CLONE_NEWNS, _CLONE_NEWNS | _CLONE_NEWUSER):
        # A namespace cannot be left again, so a child tries it first.
        if (child := os.fork()) == 0:
            os._exit(not _mount_shared_memory(namespaces))
        if os.waitpid(child, 0)[1] == 0:
            return _mount_shared_memory(namespaces)
    return False


def _mount_shared_memory(namespaces: int) -> bool:
    user, group = os.getuid(), os.getgid()
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    try:
        _checked(libc.unshare(namespaces))
        for name, text in maps.items() if namespaces & _CLONE_NEWUSER else ():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
        _checked(libc.mount(None, b"/", None, ctypes.c_ulong(_MS_RECURSIVE_SLAVE), None))
        _checked(libc.mount(b"tmpfs", SHARED_MEMORY.encode(), b"tmpfs", ctypes.c_ulong(_MS_NOSUID_NODEV), None))
    except OSError:
        return False
    return True


def make_read_only(folder: str) -> None:
    """In this process's own mount namespace. Landlock cannot take back part of a folder that it grants."""
    path = os.fsencode(folder)
    with contextlib.suppress(OSError):
        kept = os.statvfs(path).f_flag & (os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC)  # These may not be dropped.
        _checked(libc.mount(path, path, None, ctypes.c_ulong(_MS_BIND), None))
        _checked(libc.mount(None, path, None, ctypes.c_ulong(_MS_BIND | _MS_REMOUNT_READ_ONLY | kept), None))


def confine(rules: dict[str, Any], scratch: str) -> None:
    # nono's audit log is not used here. It would import pydantic, a third of the time that a sandbox takes to start.
    sys.modules["nono_py.audit"] = types.ModuleType("nono_py.audit")
    import nono_py as nono

    if not nono.is_supported():
        sys.exit(f"this system cannot confine a process ({nono.support_info().details}); use Docker")
    writable = [*rules["write"], scratch]
    grants = nono.CapabilitySet()
    for paths, mode in ((rules["read"], nono.AccessMode.READ), (writable, nono.AccessMode.READ_WRITE)):
        for path in filter(os.path.exists, paths):
            (grants.allow_path if os.path.isdir(path) else grants.allow_file)(path, mode)
    if not rules["network"]:
        grants.block_network()
    if sys.platform == "linux":
        nono.apply_seccomp(grants)  # Plain `apply` would leave UDP open.
        _isolate(writable)
    else:
        for rule in SEATBELT_RULES:
            grants.platform_rule(rule)
        nono.apply(grants)


def _isolate(writable: list[str]) -> None:
    """Close what nono leaves open on Linux: signals, others' unix sockets, and root's powers."""
    version = libc.syscall(_LANDLOCK_CREATE, None, ctypes.c_size_t(0), 1)
    if version >= 6:
        # Each Landlock layer forbids moves between folders unless it allows them itself.
        access = _FS_REFER | _FS_RESOLVE_UNIX if version >= 9 else _FS_REFER
        scope = struct.pack("QQQ", access, 0, _SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS)
        layer = _checked(libc.syscall(_LANDLOCK_CREATE, scope, ctypes.c_size_t(len(scope)), 0))
        for path in filter(os.path.isdir, writable):
            folder = os.open(path, os.O_PATH)
            _checked(libc.syscall(_LANDLOCK_ADD, layer, 1, struct.pack("=Qi", access, folder), 0))
            os.close(folder)
        _checked(libc.syscall(_LANDLOCK_RESTRICT, layer, 0))
        os.close(layer)
    header = ctypes.create_string_buffer(struct.pack("Ii", 0x20080522, 0))
    _checked(libc.capset(header, bytes(24)))


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def watch(supervisor: int, line: socket.socket) -> None:
    """Return when the supervisor has exited, or the owner has hung up or asked us to stop."""
    import psutil

    path = os.path.join(os.path.dirname(os.path.dirname(__file__)), "guest", "runtime", "processes.py")
    listing = types.ModuleType("processes")
    importlib.machinery.SourceFileLoader("processes", path).exec_module(listing)
    events = select.poll()
    events.register(0, select.POLLHUP)
    events.register(line, select.POLLIN)
    descendants: set[psutil.Process] = set()
    try:
        while 0 not in (ready := dict(events.poll(200))):
            if sys.platform != "linux":  # Elsewhere orphans are not handed to us.
                descendants.update(psutil.Process().children(recursive=True))
            if ready:
                if not line.recv(1):
                    break
                processes = listing.describe(descendants or psutil.Process().children(recursive=True))
                line.sendall(json.dumps(processes).encode() + b"\n")
            if supervisor in iter(lambda: os.waitpid(-1, os.WNOHANG)[0], 0):
                break
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        while descendants := descendants | set(psutil.Process().children(recursive=True)):
            for process in descendants:
                with contextlib.suppress(psutil.Error):
                    process.kill()
            descendants = set()
            with contextlib.suppress(ChildProcessError):
                os.wait()


def main() -> None:
    orders = json.loads(sys.argv[1])
    if sys.platform == "linux":
        libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # A unix socket's path may be about 100 bytes long, and the kernel's lie in here.
    scratch = os.path.realpath(tempfile.mkdtemp(prefix="freeact-", dir="/tmp"))
    line, supervisors_line = socket.socketpair()
    supervisor = os.fork()
    if supervisor == 0:
        settings: dict[str, Any] = {"launcher": supervisors_line.fileno(), "scratch_roots": [scratch]}
        supervisors_line.set_inheritable(True)
        if orders["rules"]:
            if own_shared_memory(orders["rules"]):
                settings["scratch_roots"].append(SHARED_MEMORY)
                for folder in orders["rules"]["read_only"]:
                    make_read_only(folder)
            else:
                settings["shared_folder"] = SHARED_MEMORY
            confine(orders["rules"], scratch)
        env = {**os.environ, "TMPDIR": scratch, "FREEACT_LAUNCHER": json.dumps(settings)}
        try:  # Only now, under confinement: sandboxed code may have written this interpreter.
            os.execve(orders["python"], [orders["python"], "-B", "-c", orders["bootstrap"]], env)
        except OSError as error:
            sys.exit(f"{orders['python']} cannot start ({error.strerror})")
    os.close(1)
    supervisors_line.close()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        watch(supervisor, line)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main()
