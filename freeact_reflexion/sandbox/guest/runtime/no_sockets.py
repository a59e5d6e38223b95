"""A backend for pyzmq that lets it be imported, but opens no socket.

ipykernel imports pyzmq, and our kernel never uses it. The host's copy is compiled for one version of Python, and
with this backend it can be lent to the others.
"""

from __future__ import annotations

from typing import Any, NoReturn

IPC_PATH_MAX_LEN = 0
PYZMQ_DRAFT_API = False


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise ImportError("pyzmq is not installed for this Python")


class Context:
    __init__ = _refuse


class Socket:
    __init__ = get = set = _refuse


class Frame:
    __init__ = _refuse


Message = Frame
proxy = proxy_steerable = monitored_queue = zmq_poll = strerror = zmq_errno = curve_keypair = curve_public = _refuse


def has(capability: str) -> bool:
    return False


def zmq_version_info() -> tuple[int, int, int]:
    return 4, 3, 5
