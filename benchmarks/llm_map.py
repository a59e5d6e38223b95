"""`llm_map` beside the bare SDK, against an instant server: `python benchmarks/llm_map.py [docker|native]`.

Both make 5,000 calls, as many at once. The SDK has one client, and is timed with and without streaming.
"""

import asyncio
import json
import multiprocessing
import socket
import sys
import tempfile
import time
from statistics import median
from typing import Any

import openai
from aiohttp import web
from timing import report

from freeact_reflexion import CodeActAgent, OpenAI, ScriptedModel, execution_environment
from freeact_reflexion.models.throttle import CONCURRENCY

ITEMS = 5_000
ROUNDS = 3
MODEL = "gpt-4o-mini"  # One that has a price, since working that out is part of each call.
USAGE = {"prompt_tokens": 80, "completion_tokens": 2, "total_tokens": 82}
REPLY = {"role": "assistant", "content": '"billing"'}


def serve(listener: socket.socket) -> None:
    async def complete(request: web.Request) -> web.Response:
        head = {"id": "1", "created": 0, "model": MODEL, "usage": USAGE}
        if not (await request.json()).get("stream"):
            return web.json_response({**head, "choices": [{"index": 0, "message": REPLY, "finish_reason": "stop"}]})
        chunk = json.dumps({**head, "choices": [{"index": 0, "delta": REPLY, "finish_reason": "stop"}]})
        return web.Response(text=f"data: {chunk}\n\ndata: [DONE]\n\n", content_type="text/event-stream")

    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    web.run_app(app, sock=listener, print=None)


async def bare(url: str, stream: bool) -> float:
    async def work() -> None:
        for number in numbers:
            messages: Any = [{"role": "user", "content": f"Which topic? Comment {number}"}]
            reply: Any = await client.chat.completions.create(model=MODEL, messages=messages, stream=stream)
            assert [chunk async for chunk in reply] if stream else reply.choices

    numbers, start = iter(range(ITEMS)), time.perf_counter()
    async with openai.AsyncOpenAI(base_url=url, api_key="none") as client:
        await asyncio.gather(*(work() for _ in range(CONCURRENCY)))
    return 1000 * (time.perf_counter() - start)


async def ours(url: str, executor: Any, prompt: str) -> float:
    """The whole turn, with its log, its bill and the check of each reply."""
    items = f"[f'Comment {{n}}' for n in range({ITEMS})]"
    action = f"from typing import Literal\nlen(llm_map({prompt!r}, {items}, Literal['billing', 'other']))"
    acting, model = ScriptedModel([f"```python\n{action}\n```", "Done."]), OpenAI(MODEL, base_url=url)
    start = time.perf_counter()
    response = await CodeActAgent(acting, executor, sub_model=model).run("Go.").response()
    assert response.steps[0].result.text == str(ITEMS), response.steps[0].result.text
    return 1000 * (time.perf_counter() - start)


async def main(url: str, folder: str, sandbox: Any) -> None:
    async with execution_environment(workspace_path=folder, sandbox=sandbox) as env:
        rounds = [
            (await ours(url, env.executor, f"Topic {number}?"), await bare(url, False), await bare(url, True))
            for number in range(ROUNDS)
        ]
        mapped, plain, streaming = map(median, zip(*rounds, strict=True))
        report(f"{ITEMS:,} items", mapped, "the SDK", plain)
        report(f"{ITEMS:,} items", mapped, "the SDK, streaming", streaming)
        report("The same again, from the cache", await ours(url, env.executor, "Topic 0?"), "the first time", mapped)


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as listener, tempfile.TemporaryDirectory() as folder:
        server = multiprocessing.Process(target=serve, args=[listener], daemon=True)
        server.start()
        asyncio.run(main(f"http://127.0.0.1:{listener.getsockname()[1]}/v1", folder, [*sys.argv, "docker"][1]))
