"""`OpenTelemetryHook`: makes a span of each operation of a turn."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from ..common.optional import require_opentelemetry
from ..core.context import RunContext
from ..core.hooks import Hooks
from ..core.operations import Operation
from ..errors import InputError
from . import attributes, content

if TYPE_CHECKING:
    from opentelemetry.trace import Span, TracerProvider

CONTENT_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


class OpenTelemetryHook(Hooks):
    """Traces turns, subagents, model calls, actions and host tools by OpenTelemetry's GenAI conventions.

    Spans go to `tracer_provider`, by default the global one. They hold tasks, prompts, code, output and error
    messages only with `capture_content`, whose default is the conventions' environment variable. `agent_name` tells
    a program's agents apart. One instance can serve many agents at once.
    """

    def __init__(
        self,
        tracer_provider: "TracerProvider | None" = None,
        *,
        capture_content: bool | None = None,
        agent_name: str | None = None,
    ) -> None:
        require_opentelemetry("trace")
        from opentelemetry import trace

        if not isinstance(tracer_provider, trace.TracerProvider | None):
            raise InputError(f"tracer_provider= takes a TracerProvider, not a {type(tracer_provider).__name__}.")
        if not isinstance(capture_content, bool | None):  # The text "false" would switch it on.
            raise InputError(f"capture_content= takes True or False, not {capture_content!r}.")
        if not isinstance(agent_name, str | None):
            raise InputError(f"agent_name= takes a string, not {agent_name!r}.")
        if capture_content is None:
            capture_content = os.environ.get(CONTENT_VARIABLE, "").lower() in ("true", "span_only", "span_and_event")
        self._tracer = trace.get_tracer("freeact_reflexion", tracer_provider=tracer_provider)
        self._captures_content = capture_content
        self._agent_name = agent_name

    @asynccontextmanager
    async def around_operation(self, ctx: RunContext, operation: Operation) -> AsyncIterator[None]:
        """Make the operation's span the current one while it runs."""
        from opentelemetry.trace import SpanKind

        known = attributes.at_start(ctx, operation, self._agent_name)
        kind = SpanKind.CLIENT if operation.kind == "model_call" else SpanKind.INTERNAL
        # Left to itself, the SDK would record an exception's message and stack trace, unmasked.
        with self._tracer.start_as_current_span(
            attributes.span_name(known), kind=kind, attributes=known, record_exception=False,
            set_status_on_exception=False,
        ) as span:  # fmt: skip
            try:
                yield
            except BaseException as error:
                self._record_end(span, ctx, operation, error)
                raise
            self._record_end(span, ctx, operation, None)

    def _record_end(self, span: "Span", ctx: RunContext, operation: Operation, error: BaseException | None) -> None:
        """Inputs are recorded here too, since the mask may have learnt a secret during the operation."""
        from opentelemetry.trace import StatusCode

        if not span.is_recording():
            return
        span.set_attributes(attributes.at_end(ctx, operation))
        if self._captures_content:
            span.set_attributes(content.of_operation(operation, ctx.mask))
        if error_type := attributes.error_type(operation, error):
            span.set_attribute("error.type", error_type)
            message = content.error_message(operation, error, ctx.mask) if self._captures_content else None
            span.set_status(StatusCode.ERROR, message)
