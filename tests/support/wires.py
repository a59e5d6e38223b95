"""The four wire formats. Each reply reports 100 tokens in, 40 of them cached, and 20 out."""

import hashlib
import json
import secrets


def pieces(text):
    return [text[start : start + 7] for start in range(0, len(text), 7)]


def for_path(path):
    names = {"/messages": Anthropic, "/responses": Responses, "/chat/completions": Chat, "/models/": Gemini}
    return next(wire for part, wire in names.items() if part in path)


def signature(*context):
    return hashlib.sha256(json.dumps(context, sort_keys=True).encode()).hexdigest()[:16]


class Anthropic:
    KEYS = frozenset(
        ["type", "text", "thinking", "signature", "id", "name", "input", "tool_use_id", "content", "source"]
    )
    ERROR = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}  # noqa: RUF012

    @staticmethod
    def check(body):
        messages, calls = body["messages"], []
        assert messages[-1]["role"] == "user", "prefill"
        for number, message in enumerate(messages):
            blocks = message["content"]
            assert blocks and all(block.get("text") != "" for block in blocks), "an empty message"
            assert all(set(block) <= Anthropic.KEYS for block in blocks), "a field of the SDK's own"
            assert [b.get("tool_use_id") for b in blocks[: len(calls)]] == calls, "a call without a result"
            assert sum(b["type"] == "tool_result" for b in blocks) == len(calls), "a result without a call"
            calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
            bound = signature(body["model"], body["system"], messages[:number])
            assert all(b["signature"] == bound for b in blocks if b["type"] == "thinking"), "thinking out of place"

    @staticmethod
    def events(say, body):
        usage = {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 1}
        message = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
        blocks = []
        if say.thinking:
            signed = signature(body["model"], body["system"], body["messages"])
            deltas = [("thinking_delta", "thinking", say.thinking), ("signature_delta", "signature", signed)]
            blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
        if say.text:
            blocks.append(({"type": "text", "text": ""}, [("text_delta", "text", p) for p in pieces(say.text)]))
        if say.code is not None:
            call = {"type": "tool_use", "id": f"toolu_{secrets.token_hex(4)}", "name": "run_python", "input": {}}
            arguments = pieces(json.dumps({"code": say.code}))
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


class Gemini:
    ERROR = {"error": {"code": 503, "message": "Overloaded", "status": "UNAVAILABLE"}}  # noqa: RUF012

    @staticmethod
    def check(body):
        calls = 0
        for content in body["contents"]:
            parts = content["parts"]
            assert parts, "an empty message"
            assert sum("functionResponse" in part for part in parts) == calls, "calls and results differ"
            calls = sum("functionCall" in part for part in parts)
            assert all(p.get("thoughtSignature") for p in parts if "functionCall" in p), "an unsigned call"
        assert not calls, "a call without a result"

    @staticmethod
    def events(say, body):
        parts = [{"text": say.thinking, "thought": True}] * bool(say.thinking)
        parts += [{"text": piece} for piece in pieces(say.text)]
        if say.code is not None:
            call = {"name": "run_python", "args": {"code": say.code}}
            parts.append({"functionCall": call, "thoughtSignature": "U0VBTEVE"})
        counts = {"promptTokenCount": 100, "cachedContentTokenCount": 40}
        counts |= {"candidatesTokenCount": 15, "thoughtsTokenCount": 5}
        finish = {"length": "MAX_TOKENS", "refusal": "SAFETY", "end": "STOP"}[say.stop]
        events = [{"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts]
        return events, [{"candidates": [{"finishReason": finish}], "usageMetadata": counts}]


class Responses:
    ERROR = {"type": "error", "code": "server_error", "message": "Overloaded"}  # noqa: RUF012

    @staticmethod
    def check(body):
        items = body["input"]
        assert body["store"] is False, "the conversation would be kept"
        assert all(item["content"] for item in items if "role" in item), "an empty message"
        calls, results = (
            [item["call_id"] for item in items if item.get("type") == kind]
            for kind in ("function_call", "function_call_output")
        )
        assert calls == results, "calls and results differ"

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
        if say.code is not None:
            call = {"type": "function_call", "call_id": f"call_{secrets.token_hex(4)}", "name": "run_python"}
            output.append({**call, "arguments": json.dumps({"code": say.code})})
            deltas = pieces(output[-1]["arguments"])
            events += [{"type": "response.function_call_arguments.delta", "delta": piece} for piece in deltas]
            events.append({"type": "response.output_item.done", "item": output[-1]})
        status = "incomplete" if say.stop == "length" else "completed"
        usage = {"input_tokens": 100, "output_tokens": 20, "input_tokens_details": {"cached_tokens": 40}}
        response = {"id": "r", "status": status, "output": output, "usage": usage}
        return events, [{"type": f"response.{status}", "response": response}]


class Chat:
    ERROR = {"error": {"type": "server_error", "message": "Overloaded"}}  # noqa: RUF012

    @staticmethod
    def check(body):
        waiting, last = [], "system"
        for message in body["messages"][1:]:
            assert message["content"] or message.get("tool_calls"), "an empty message"
            assert "tools" in body or message["role"] != last, "roles do not alternate"
            if message["role"] == "tool":
                assert waiting and waiting.pop(0) == message["tool_call_id"], "a result without a call"
            else:
                assert not waiting, "a call without a result"
                waiting = [call["id"] for call in message.get("tool_calls", [])]
            last = message["role"]
        assert not waiting, "a call without a result"

    @staticmethod
    def events(say, body):
        text, code = say.text, say.code
        if code is not None and "tools" not in body:
            text, code = f"{text}\n```python\n{code}\n```\n", None
        deltas = [{"reasoning_content": say.thinking}] * bool(say.thinking)
        deltas += [{"content": piece} for piece in pieces(text)]
        if code is not None:
            call = {"index": 0, "id": f"call_{secrets.token_hex(4)}", "function": {"name": "run_python"}}
            deltas.append({"tool_calls": [call]})
            for piece in pieces(json.dumps({"code": code})):
                deltas.append({"tool_calls": [{"index": 0, "function": {"arguments": piece}}]})
        finish = {"length": "length", "refusal": "content_filter"}.get(say.stop, "tool_calls" if code else "stop")
        usage = {"prompt_tokens": 100, "completion_tokens": 20, "prompt_tokens_details": {"cached_tokens": 40}}
        ending = [{"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}, {"choices": [], "usage": usage}]
        return [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas], ending
