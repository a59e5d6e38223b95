"""The HTTP client that each SDK is given for the length of one call."""

import ssl
from functools import cache

import httpx2

# A local server may read a long prompt for minutes before its first byte.
TIMEOUT = httpx2.Timeout(600, connect=10)


def http_client() -> httpx2.AsyncClient:
    return httpx2.AsyncClient(verify=certificates(), timeout=TIMEOUT, follow_redirects=True)


@cache
def certificates() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


certificates()  # Loading takes tens of milliseconds, and this module is imported in a thread.
