"""Sends the command line's spans to an OTLP collector, and never waits for one that is not answering."""

import asyncio
import logging
import os
import threading
import time
from functools import cache
from importlib.metadata import version
from typing import Any

import requests
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from ..common.addresses import is_local
from ..errors import InputError
from .hook import OpenTelemetryHook

PROGRAM = "freeact-reflexion"
# The last spans are given up once a request has gone unanswered for this long, or all of them take this long.
MAX_SILENCE_SECONDS = 1.0
MAX_FLUSH_SECONDS = 3.0
_PROBE = "otel-probe"


class _WatchedSession(requests.Session):
    """Notes how the collector answers, which the exporter only logs. `problem` is empty while all is well."""

    problem = ""
    _refusal = ""
    _unanswered_since: float | None = None

    def request(self, *args: Any, **kwargs: Any) -> requests.Response:
        self._unanswered_since = self._unanswered_since or time.monotonic()
        try:
            response = super().request(*args, **kwargs)
        except Exception as error:  # Its message is not shown, since it may quote a header.
            self.problem = f"cannot be reached ({type(error).__name__})"
            raise
        if threading.current_thread().name != _PROBE:  # A service may refuse an empty request, and still take spans.
            self._refusal = f"answered with status {response.status_code}" if response.status_code >= 300 else ""
        self.problem, self._unanswered_since = self._refusal, None
        return response

    @property
    def is_answering(self) -> bool:
        since = self._unanswered_since
        return not self.problem and (since is None or time.monotonic() - since < MAX_SILENCE_SECONDS)


class Collector:
    """The `hook` whose spans go to `url`. All requests are made by daemon threads, which hold up no exit."""

    def __init__(self, url: str) -> None:
        # The SDK would print a line for each retry, and a malformed header with its secret.
        logging.getLogger("opentelemetry").setLevel(logging.CRITICAL)
        self._url = url
        self._has_complained = False
        self._session = _WatchedSession()
        self._session.trust_env = not is_local(url)
        traces_url = f"{url.rstrip('/').removesuffix('/v1/traces')}/v1/traces"
        resource = Resource.create({"service.name": PROGRAM, "service.version": version(PROGRAM)})
        try:
            exporter = OTLPSpanExporter(traces_url, session=self._session)
            self._provider = TracerProvider(
                resource=resource.merge(OTELResourceDetector().detect()), shutdown_on_exit=False
            )
            self._provider.add_span_processor(BatchSpanProcessor(exporter))
        except ValueError as error:
            raise InputError(f"An OTEL_ variable has a wrong value: {error}") from error
        self.hook = OpenTelemetryHook(self._provider)
        # An empty request finds out, while the sandbox starts, whether the last spans will be worth waiting for.
        if os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() != "true":
            threading.Thread(target=exporter.export, args=([],), name=_PROBE, daemon=True).start()

    async def flush(self) -> None:
        """Send the spans that have ended, for as long as the collector keeps answering."""
        sending = threading.Thread(target=self._provider.force_flush, daemon=True)
        sending.start()
        deadline = time.monotonic() + MAX_FLUSH_SECONDS
        while sending.is_alive():
            if not self._session.is_answering or time.monotonic() > deadline:
                self._session.problem = self._session.problem or "did not answer in time"
                return
            await asyncio.sleep(0.002)

    def new_complaint(self) -> str | None:
        """What to tell the user if spans are being lost, but only once."""
        if self._has_complained or not (problem := self._session.problem):
            return None
        self._has_complained = True
        return f"Traces may be lost: {self._url} {problem}."


@cache
def collector_at(url: str) -> Collector:
    """One for the process, which a batch's tasks and a server's sessions share."""
    return Collector(url)
