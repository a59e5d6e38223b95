"""A span's name, and those of its attributes that hold no content.

The names are written out because the conventions have left OpenTelemetry's package of constants.
"""

import asyncio
from urllib.parse import urlsplit

from ..core.context import RunContext
from ..core.operations import Operation
from ..events import ActionFinished, AttemptStarted, ExecutionResult, Response, Usage
from ..models.base import Request
from ..models.endpoint import Endpoint
from ..models.model_client import Reply

Attributes = dict[str, str | int | float | list[str]]

# Where the conventions' name for a provider is not ours.
_PROVIDER_NAMES = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "openai-responses": "openai",
    "vertex": "gcp.vertex_ai",
}


def at_start(ctx: RunContext, operation: Operation, agent_name: str | None) -> Attributes:
    """What a sampler may go by."""
    known: Attributes = {"gen_ai.conversation.id": ctx.session}
    if operation.kind == "model_call":
        known |= {"gen_ai.operation.name": "chat", **_model(operation.name), **_request(ctx, operation)}
    elif operation.kind in ("action", "tool_call"):
        known |= {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": operation.name,
            "gen_ai.tool.type": "function",
        }
    else:
        known |= {"gen_ai.operation.name": "invoke_agent", **_model(ctx.model.info.name), "freeact.run.id": ctx.run_id}
    if operation.kind != "model_call" and (name := "subagent" if ctx.parent_id else agent_name):
        known["gen_ai.agent.name"] = name
    return {key: ctx.mask(value) if isinstance(value, str) else value for key, value in known.items()}


def span_name(known: Attributes) -> str:
    operation = str(known["gen_ai.operation.name"])
    subject = {"chat": "gen_ai.request.model", "execute_tool": "gen_ai.tool.name", "invoke_agent": "gen_ai.agent.name"}
    return f"{operation} {known.get(subject[operation], '')}".strip()


def at_end(ctx: RunContext, operation: Operation) -> Attributes:
    result = operation.result
    if isinstance(result, Reply):
        return {"gen_ai.response.finish_reasons": [finish_reason(result)], **_usage(result.usage)}
    if operation.kind != "turn":
        return {}
    totals: Attributes = {
        "freeact.status": result.status if isinstance(result, Response) else "error",
        "freeact.attempts": sum(isinstance(event, AttemptStarted) for event in ctx.events),
        "freeact.steps": sum(isinstance(event, ActionFinished) for event in ctx.events),
        **_usage(ctx.usage),
    }
    if isinstance(result, Response) and result.verdict and result.verdict.by:
        totals["freeact.verdict.by"] = result.verdict.by
    return totals


def finish_reason(reply: Reply) -> str:
    if reply.cut:
        return "length"
    return "tool_call" if reply.message.actions else "stop"


def error_type(operation: Operation, error: BaseException | None) -> str | None:
    """An action's own exception is not named: sandboxed code could put data into the name of its class."""
    if isinstance(error, asyncio.CancelledError):
        return "cancelled"
    if error is not None:
        return type(error).__qualname__
    result = operation.result
    if isinstance(result, ExecutionResult | Response) and result.status not in ("ok", "verified", "unverified"):
        return result.status
    return None


def _model(name: str) -> Attributes:
    provider, _, model_id = name.partition("/") if "/" in name else ("custom", "", name)
    return {"gen_ai.provider.name": _PROVIDER_NAMES.get(provider, provider), "gen_ai.request.model": model_id}


def _request(ctx: RunContext, operation: Operation) -> Attributes:
    assert isinstance(operation.input, Request)
    purpose = operation.input.purpose
    known: Attributes = {"freeact.purpose": purpose, "gen_ai.request.stream": True}
    models = [ctx.model] if purpose == "action" else [ctx.reflector, ctx.model]  # `llm` wraps the model that it calls.
    endpoints = (getattr(model, "endpoint", None) for model in models)
    endpoint = next((each for each in endpoints if isinstance(each, Endpoint) and each.name == operation.name), None)
    if endpoint is None:
        return known
    if endpoint.temperature is not None:
        known["gen_ai.request.temperature"] = float(endpoint.temperature)
    if endpoint.max_tokens is not None:
        known["gen_ai.request.max_tokens"] = endpoint.max_tokens
    server = urlsplit(endpoint.base_url or endpoint.provider.base_url)
    if server.hostname:
        known["server.address"] = server.hostname
        known["server.port"] = server.port or (443 if server.scheme == "https" else 80)
    return known


def _usage(usage: Usage) -> Attributes:
    known: Attributes = {
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
    }
    if usage.cache_read_tokens:
        known["gen_ai.usage.cache_read.input_tokens"] = usage.cache_read_tokens
    if usage.cache_write_tokens:
        known["gen_ai.usage.cache_write.input_tokens"] = usage.cache_write_tokens
    if usage.cost is not None:
        known["freeact.cost"] = float(usage.cost)
    return known
