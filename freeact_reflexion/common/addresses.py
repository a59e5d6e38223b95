"""Tells whether a URL names this machine. A proxy cannot reach it, and should not see what is sent there."""

import ipaddress
from urllib.parse import urlsplit


def is_local(url: str | None) -> bool:
    host = urlsplit(url or "").hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return f".{host}".rstrip(".").endswith(".localhost")
    return address.is_loopback or address.is_unspecified
