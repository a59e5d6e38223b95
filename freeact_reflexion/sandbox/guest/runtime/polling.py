"""A callback loop over descriptors. It has no threads, so its process can fork."""

from __future__ import annotations

import json
import selectors
import socket
from collections.abc import Callable
from typing import Any

MAX_MESSAGE_BYTES = 15 * 2**20


class Poller:
    def __init__(self) -> None:
        self._selector = selectors.PollSelector()

    def watch(self, descriptor: int, callback: Callable[[], None]) -> None:
        self._selector.register(descriptor, selectors.EVENT_READ, callback)

    def forget(self, descriptor: int) -> None:
        if descriptor >= 0 and descriptor in self._selector.get_map():
            self._selector.unregister(descriptor)

    def dispatch(self, timeout: float | None) -> None:
        for key, _ in self._selector.select(timeout):
            # An earlier callback may have closed this descriptor and opened another in its place.
            if self._selector.get_map().get(key.fd) is key:
                key.data()

    def read_message(self, peer: socket.socket, callback: Callable[[Any], None]) -> None:
        """Read JSON to the end of the stream. The callback gets None if it is cut or too large."""
        data = bytearray()

        def read() -> None:
            try:
                chunk = peer.recv(2**20)
            except ConnectionError:
                chunk = b""
            data.extend(chunk)
            if chunk and len(data) <= MAX_MESSAGE_BYTES:
                return
            self.forget(peer.fileno())
            try:
                message = json.loads(data)
            except ValueError:
                message = None
            callback(message)

        self.watch(peer.fileno(), read)
