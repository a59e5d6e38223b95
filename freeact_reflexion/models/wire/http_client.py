"""The HTTP client that each SDK is given for the length of one call."""

import ssl
from functools import cache

import httpx2

from ...common.addresses import is_local
from ...errors import ModelError
from ..endpoint import Endpoint

# A local server may read a long prompt for minutes before its first byte.
TIMEOUT = httpx2.Timeout(600, connect=10)


def http_client(endpoint: Endpoint) -> httpx2.AsyncClient:
    """It takes the proxy that the environment names, unless the server is on this machine."""
    try:
        return httpx2.AsyncClient(
            verify=certificates(), timeout=TIMEOUT, follow_redirects=True, trust_env=not is_local(endpoint.base_url)
        )
    except ImportError as error:
        raise ModelError("The environment names a SOCKS proxy, which needs a package: pip install socksio") from error
    except (ValueError, httpx2.InvalidURL) as error:
        raise ModelError(
            "The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY cannot be used. "
            "Write it as http://HOST:PORT or socks5://HOST:PORT."
        ) from error


@cache
def certificates() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


certificates()  # Loading takes tens of milliseconds, and this module is imported in a thread.
