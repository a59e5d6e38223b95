"""The HTTP client that each SDK is given for the length of one call, or of a run of them."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator
from functools import cache
from typing import Any, Self

import httpx2

from ...common.addresses import is_local
from ...errors import ModelError
from ..connections import kept_clients
from ..endpoint import Endpoint

# A local server may read a long prompt for minutes before its first byte.
TIMEOUT = httpx2.Timeout(600, connect=10)
END_SECONDS = 0.2


class KeptClient(httpx2.AsyncClient):
    """It stays open when an SDK, or the block of one call, closes it."""

    sdk_client: tuple[Endpoint, Any] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        pass

    async def aclose(self) -> None:
        pass

    async def close_at_last(self) -> None:
        await super().aclose()


def http_client(endpoint: Endpoint) -> httpx2.AsyncClient:
    if (kept := kept_clients()) is None:
        return _new_client(httpx2.AsyncClient, endpoint)
    if endpoint.base_url not in kept:
        kept[endpoint.base_url] = _new_client(KeptClient, endpoint)
    client: httpx2.AsyncClient = kept[endpoint.base_url]
    return client


async def read_to_end(rest: AsyncIterator[object]) -> None:
    """A connection can be used again only once its response has been read. Some servers never end theirs."""
    if kept_clients() is not None:
        with contextlib.suppress(TimeoutError, httpx2.HTTPError):
            async with asyncio.timeout(END_SECONDS):
                async for _ in rest:
                    pass


def _new_client(kind: type[httpx2.AsyncClient], endpoint: Endpoint) -> httpx2.AsyncClient:
    """It takes the proxy that the environment names, unless the server is on this machine."""
    try:
        return kind(
            verify=certificates(), timeout=TIMEOUT, follow_redirects=True, trust_env=not is_local(endpoint.base_url)
        )
    except ImportError as error:
        how = "pip install socksio. With uv, add `--with socksio`; with pipx, `pipx inject freeact-reflexion socksio`"
        raise ModelError(f"The environment names a SOCKS proxy, which needs a package: {how}.") from error
    except (ValueError, httpx2.InvalidURL) as error:
        raise ModelError(
            "The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY cannot be used. "
            "Write it as http://HOST:PORT or socks5://HOST:PORT."
        ) from error


@cache
def certificates() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


certificates()  # Loading takes tens of milliseconds, and this module is imported in a thread.
