"""What each service refuses. Each rule names its source: docs, source code, or a report as OWNER/REPOSITORY#NUMBER."""

import json
import re
from itertools import pairwise

from . import wires

# The types of the anthropic SDK.
_BLOCK_FIELDS = {"type", "text", "thinking", "signature", "id", "name", "input", "tool_use_id", "content", "source"}


def check(wire, path, body):
    if issubclass(wire, wires.Anthropic):
        anthropic(body)
        if "/messages" not in path:
            claude_on_a_cloud(body)
    elif wire is wires.Gemini:
        gemini(path, body)
    elif wire is wires.Responses:
        responses(body)
    elif wire is wires.Ollama:
        ollama(body)
    else:
        chat_completions(body)
        if body["model"].startswith("deepseek"):
            deepseek(body)
        if body["model"].startswith("anthropic/"):
            claude_on_openrouter(body)
        if "stral" in body["model"]:
            mistral(body)


def anthropic(body):
    messages, calls = body["messages"], []
    # The SDK's docstring for `messages`.
    assert messages[-1]["role"] == "user", "prefill"
    # The SDK no longer has these arguments.
    assert not {"temperature", "top_p", "top_k"} & set(body), "a sampling parameter"
    blocks = [block for message in messages for block in message["content"]]
    blocks += [inner for block in blocks if block["type"] == "tool_result" for inner in block["content"]]
    # The API's errors, "Extra inputs are not permitted".
    assert all(set(block) <= {*_BLOCK_FIELDS, "cache_control"} for block in blocks), "a field of the SDK's own"
    # anthropics/claude-code#23440
    assert all(block["text"].strip() for block in blocks if block["type"] == "text"), "a block of white space"
    # Anthropic's docs, "Vision".
    assert all(len(b["source"]["data"]) <= 5 * 2**20 for b in blocks if b["type"] == "image"), "an image over 5 MB"
    _claude_ids([block["id"] for block in blocks if block["type"] == "tool_use"])
    for number, message in enumerate(messages):
        blocks = message["content"]
        # LibreChat-AI/agents#124
        assert blocks, "an empty message"
        # Anthropic's docs, "How to implement tool use": results come next, and first.
        assert [b.get("tool_use_id") for b in blocks[: len(calls)]] == calls, "a call without a result"
        assert sum(b["type"] == "tool_result" for b in blocks) == len(calls), "a result without a call"
        calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
        # The SDK's docstring for `thinking.block_binding`.
        bound = wires.signature(body.get("model"), body["system"], messages[:number])
        assert all(b["signature"] == bound for b in blocks if b["type"] == "thinking"), "thinking out of place"


def _claude_ids(ids):
    # maximhq/bifrost#5097
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]+", id) for id in ids), "an odd id"
    # anthropics/claude-code#20901
    assert len(set(ids)) == len(ids), "an id used twice"


def claude_on_a_cloud(body):
    # UKGovernmentBEIS/inspect_ai#3851, vercel/ai#13986
    assert "cache_control" not in body, "a cache mark on the request"
    # dust-tt/dust#27109
    assert json.dumps(body).count('"cache_control"') <= 4, "over four cache marks"
    # The SDK's clients for Bedrock and Vertex AI.
    assert "anthropic_version" in body and "model" not in body, "a body for Anthropic itself"


def gemini(path, body):
    contents, calls = body["contents"], 0
    is_old = "gemini-2" in path
    # NousResearch/hermes-agent#79791
    assert all(a["role"] != b["role"] for a, b in pairwise(contents)), "roles do not alternate"
    # vellum-ai/vellum-assistant#39495
    assert contents[-1]["role"] == "user", "it ends with the model's turn"
    for content in contents:
        parts = content["parts"]
        # Google's reference for `Content` and `Part`: neither may be without data.
        assert parts and {"text": ""} not in parts, "an empty message or part"
        results = [part["functionResponse"] for part in parts if "functionResponse" in part]
        # vertesia/llumiverse#620
        assert len(results) == calls, "calls and results differ"
        # deepnoodle-ai/dive#287, BerriAI/litellm#29325
        assert not results or len(results) == len(parts), "a loose part beside a result"
        # maximhq/bifrost#4202
        assert not (is_old and any("parts" in result for result in results)), "an image in a result, before Gemini 3"
        made = [part for part in parts if "functionCall" in part]
        # anomalyco/opencode#50504
        assert not (is_old and any("id" in part["functionCall"] for part in made)), "an id, before Gemini 3"
        # Google's docs, "Thought signatures": the first call of a step is checked.
        assert not made or made[0].get("thoughtSignature"), "an unsigned call"
        calls = len(made)


def responses(body):
    items = body["input"]
    # Our own rule. The SDK's docstring for `store` says that it is on by default.
    assert body["store"] is False, "the conversation would be kept"
    # The types of the openai SDK.
    assert not {"stop", "max_tokens", "reasoning_effort"} & set(body), "a field of Chat Completions"
    assert all(item["content"] for item in items if "role" in item), "an empty message"
    calls, results = (
        [item["call_id"] for item in items if item.get("type") == kind]
        for kind in ("function_call", "function_call_output")
    )
    # OpenAI's docs, "Function calling".
    assert calls == results, "calls and results differ"
    assert len(set(calls)) == len(calls), "an id used twice"
    for item, following in pairwise([*items, {}]):
        if item.get("type") == "reasoning":
            # OpenAI's docs, "Reasoning models": with nothing stored, an id alone finds nothing.
            assert item.get("encrypted_content"), "reasoning that was not stored"
            # An error recorded in pydantic/pydantic-ai's tests: "provided without its required following item".
            assert following.get("type") in ("reasoning", "message", "function_call"), "reasoning by itself"


def chat_completions(body):
    waiting, last = [], "system"
    # pydantic/pydantic-ai, models/openai.py: most servers take just one of the two.
    assert not {"max_tokens", "max_completion_tokens"} <= set(body), "two limits"
    for message in body["messages"][1:]:
        role = message["role"]
        # The types of the openai SDK: a reply needs text or calls, and a result holds text alone.
        assert message["content"] or message.get("tool_calls"), "an empty message"
        assert role != "tool" or isinstance(message["content"], str), "an image in a result"
        # The chat templates of Gemma and Mistral; charmbracelet/crush#279.
        assert role == "tool" or role != last, "roles do not alternate"
        # OpenAI's docs, "Function calling".
        if role == "tool":
            assert waiting and waiting.pop(0) == message["tool_call_id"], "a result without a call"
        else:
            assert not waiting, "a call without a result"
            waiting = [call["id"] for call in message.get("tool_calls", [])]
        last = role
    assert not waiting, "a call without a result"


def deepseek(body):
    # DeepSeek's docs, "Models & Pricing"; cline/cline#10712.
    assert body["model"] in ("deepseek-flash", "deepseek-v4-pro"), "a retired model"
    # NousResearch/hermes-agent#18263, CommandCodeAI/command-code#840
    replies = [message for message in body["messages"] if message["role"] == "assistant"]
    assert "tools" not in body or all(m.get("reasoning_content") for m in replies), "thinking was not passed back"


def claude_on_openrouter(body):
    messages = body["messages"]
    _claude_ids([call["id"] for message in messages for call in message.get("tool_calls", [])])
    for number, message in enumerate(messages):
        for detail in message.get("reasoning_details", []):
            # agno-agi/agno#8794; and Anthropic's binding, as above.
            whole = wires.signature(detail.get("text"), messages[:number])
            assert detail.get("signature") == whole, "thinking in pieces or out of place"


def mistral(body):
    # zed-industries/zed#31736
    assert ("tool", "user") not in pairwise(m["role"] for m in body["messages"]), "the user straight after a result"
    # mistralai/mistral-vibe#1075
    ids = [call["id"] for message in body["messages"] for call in message.get("tool_calls", [])]
    assert all(re.fullmatch("[a-zA-Z0-9]{9}", id) for id in ids), "an id that is not nine letters and digits"


def ollama(body):
    """The first three are no refusals. Ollama would go on, having lost a part of the input."""
    # ollama/ollama, server/routes.go: the window is 4,096 tokens unless there is a large GPU.
    assert body["options"].get("num_ctx"), "no window"
    # server/prompt.go and api/types.go
    assert body.get("truncate") is False, "a long prompt would be cut"
    assert body.get("shift") is False, "a long reply would push the prompt out"
    for message in body["messages"]:
        # api/types.go: text is a string, an image is bare base64, and arguments are an object.
        assert isinstance(message["content"], str), "a list of parts"
        assert not any(image.startswith("data:") for image in message.get("images", [])), "an image as a URL"
        assert all(isinstance(c["function"]["arguments"], dict) for c in message.get("tool_calls", [])), "JSON as text"
