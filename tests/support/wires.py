"""The wire formats. Each reply reports 100 tokens in, 40 of them cached, and 20 out."""

import base64
import hashlib
import json
import secrets
import struct
import zlib


def pieces(text):
    return [text[start : start + 7] for start in range(0, len(text), 7)]


def for_path(path):
    names = {
        "/invoke-with-response-stream": Bedrock,
        ":streamRawPredict": Anthropic,
        "/messages": Anthropic,
        "/responses": Responses,
        "/chat/completions": Chat,
        "/api/chat": Ollama,
        "/models/": Gemini,
    }
    return next(wire for part, wire in names.items() if part in path)


def signature(*context):
    """Moving a cache mark does not change a conversation."""
    text = json.dumps(context, sort_keys=True).replace('"cache_control": {"type": "ephemeral"}, ', "")
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def fenced_unless_tools(say, body):
    """The text and the calls of a model that writes its code in a block when it has no tool."""
    if "tools" in body or not say.codes:
        return say.text, say.codes
    return say.text + "".join(f"\n```python\n{code}\n```\n" for code in say.codes), []


class ServerSentEvents:
    CONTENT_TYPE = "text/event-stream"

    @staticmethod
    def encode(event):
        if isinstance(event, bytes):
            return event
        if isinstance(event, str):
            return f"data: {event}\n\n".encode()
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()

    @staticmethod
    def refusal(status, message):
        return {"type": "error", "error": {"type": "error", "code": status, "message": message}}


class Anthropic(ServerSentEvents):
    ERROR = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}  # noqa: RUF012

    @staticmethod
    def events(say, body):
        usage = {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 1}
        message = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
        blocks = []
        if say.thinking:
            signed = signature(body.get("model"), body["system"], body["messages"])
            deltas = [("thinking_delta", "thinking", say.thinking), ("signature_delta", "signature", signed)]
            blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
        if say.text:
            blocks.append(({"type": "text", "text": ""}, [("text_delta", "text", p) for p in pieces(say.text)]))
        for code in say.codes:
            call = {"type": "tool_use", "id": f"toolu_{secrets.token_hex(4)}", "name": "run_python", "input": {}}
            arguments = pieces(json.dumps({"code": code}))
            blocks.append((call, [("input_json_delta", "partial_json", p) for p in arguments]))
        events = [{"type": "message_start", "message": message}]
        for index, (block, deltas) in enumerate(blocks):
            events.append({"type": "content_block_start", "index": index, "content_block": block})
            for kind, key, value in deltas:
                events.append({"type": "content_block_delta", "index": index, "delta": {"type": kind, key: value}})
            events.append({"type": "content_block_stop", "index": index})
        stop = {"length": "max_tokens", "refusal": "refusal"}.get(say.stop, "tool_use" if say.code else "end_turn")
        delta = {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 20}}
        return events, [delta, {"type": "message_stop"}]


class Gemini(ServerSentEvents):
    ERROR = {"error": {"code": 503, "message": "Overloaded", "status": "UNAVAILABLE"}}  # noqa: RUF012

    @staticmethod
    def events(say, body):
        parts = [{"text": say.thinking, "thought": True}] * bool(say.thinking)
        parts += [{"text": piece} for piece in pieces(say.text)]
        for number, code in enumerate(say.codes):  # Only the first of several calls is signed.
            call = {"name": "run_python", "args": {"code": code}}
            parts.append({"functionCall": call} | ({} if number else {"thoughtSignature": "U0VBTEVE"}))
        parts.append({"text": ""})
        counts = {"promptTokenCount": 100, "cachedContentTokenCount": 40}
        counts |= {"candidatesTokenCount": 15, "thoughtsTokenCount": 5}
        finish = {"length": "MAX_TOKENS", "refusal": "SAFETY", "end": "STOP"}[say.stop]
        events = [{"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts]
        return events, [{"candidates": [{"finishReason": finish}], "usageMetadata": counts}]


class Responses(ServerSentEvents):
    ERROR = {"type": "error", "code": "server_error", "message": "Overloaded"}  # noqa: RUF012

    @staticmethod
    def events(say, body):
        events, output = [], []
        if say.thinking:
            events.append({"type": "response.reasoning_summary_text.delta", "delta": say.thinking})
            output.append({"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "U0VBTEVE"})
        events += [{"type": "response.output_text.delta", "delta": piece} for piece in pieces(say.text)]
        content = [{"type": "output_text", "text": say.text, "annotations": []}] * bool(say.text)
        if content := [{"type": "refusal", "refusal": "No."}] if say.stop == "refusal" else content:
            output.append({"type": "message", "id": "m", "role": "assistant", "content": content})
        for code in say.codes:
            call = {"type": "function_call", "call_id": f"call_{secrets.token_hex(4)}", "name": "run_python"}
            output.append({**call, "arguments": json.dumps({"code": code})})
            deltas = pieces(output[-1]["arguments"])
            events += [{"type": "response.function_call_arguments.delta", "delta": piece} for piece in deltas]
            events.append({"type": "response.output_item.done", "item": output[-1]})
        status = "incomplete" if say.stop == "length" else "completed"
        usage = {"input_tokens": 100, "output_tokens": 20, "input_tokens_details": {"cached_tokens": 40}}
        response = {"id": "r", "status": status, "output": output, "usage": usage}
        return events, [{"type": f"response.{status}", "response": response}]


class Chat(ServerSentEvents):
    ERROR = {"error": {"type": "server_error", "message": "Overloaded"}}  # noqa: RUF012

    @staticmethod
    def events(say, body):
        text, codes = fenced_unless_tools(say, body)
        deltas = [{"reasoning_content": say.thinking}] * bool(say.thinking)
        if say.thinking and body["model"].startswith("anthropic/"):  # OpenRouter
            detail = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
            deltas = [{"reasoning": p, "reasoning_details": [detail | {"text": p}]} for p in pieces(say.thinking)]
            deltas.append({"reasoning_details": [detail | {"signature": signature(say.thinking, body["messages"])}]})
        deltas += [{"content": piece} for piece in pieces(text)]
        for index, code in enumerate(codes):
            id = f"functions.run_python:{index}" if "kimi" in body["model"] else f"call_{secrets.token_hex(4)}"
            id = secrets.token_hex(5)[:9] if "stral" in body["model"] else id
            deltas.append({"tool_calls": [{"index": index, "id": id, "function": {"name": "run_python"}}]})
            for piece in pieces(json.dumps({"code": code})):
                deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        finish = {"length": "length", "refusal": "content_filter"}.get(say.stop, "tool_calls" if codes else "stop")
        usage = {"prompt_tokens": 100, "completion_tokens": 20, "prompt_tokens_details": {"cached_tokens": 40}}
        ending = [{"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}, {"choices": [], "usage": usage}]
        return [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas], [*ending, "[DONE]"]


class Bedrock(Anthropic):
    """Anthropic's events, each in a frame of AWS's binary event stream."""

    CONTENT_TYPE = "application/vnd.amazon.eventstream"

    @staticmethod
    def encode(event):
        if event["type"] == "error":
            names, payload = {":message-type": "exception", ":exception-type": "throttlingException"}, event["error"]
        else:
            names = {":message-type": "event", ":event-type": "chunk"}
            payload = {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}
        headers = b"".join(
            bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
            for name, value in names.items()
        )
        rest = headers + json.dumps(payload).encode()
        frame = struct.pack(">II", len(rest) + 16, len(headers))
        frame += struct.pack(">I", zlib.crc32(frame)) + rest
        return frame + struct.pack(">I", zlib.crc32(frame))

    @staticmethod
    def refusal(status, message):
        return {"message": message}


class Ollama:
    CONTENT_TYPE = "application/x-ndjson"
    ERROR = {"error": "the runner has stopped"}  # noqa: RUF012

    @staticmethod
    def encode(event):
        return json.dumps(event, ensure_ascii=False).encode() + b"\n"

    @staticmethod
    def refusal(status, message):
        return {"error": message}

    @staticmethod
    def events(say, body):
        text, codes = fenced_unless_tools(say, body)
        messages = [{"thinking": say.thinking}] * bool(say.thinking) + [{"content": piece} for piece in pieces(text)]
        messages += [{"tool_calls": [{"function": {"name": "run_python", "arguments": {"code": c}}}]} for c in codes]
        reason = "length" if say.stop == "length" else "stop"
        ending = {"done": True, "done_reason": reason, "prompt_eval_count": 100, "eval_count": 20}
        return [{"message": {"role": "assistant", "content": ""} | m, "done": False} for m in messages], [ending]
