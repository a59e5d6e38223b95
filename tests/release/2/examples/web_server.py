"""Streams events to many users at once, each with a sandbox and a workspace of their own.

    python examples/web_server.py 8080
    curl -N -d "What is 6 * 7?" localhost:8080/ann

It has no log-in, so it listens on loopback alone.
"""

import dataclasses
import json
import sys

from aiohttp import web

from freeact_reflexion import CodeActAgent, FreeactError, execution_environment, load_model

model = load_model()


async def ask(request: web.Request) -> web.StreamResponse:
    task, stream = await request.text(), web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
    await stream.prepare(request)

    async def send(kind: str, fields: dict[str, object]) -> None:
        await stream.write(json.dumps({"type": kind, **fields}, default=str).encode() + b"\n")

    try:
        async with execution_environment(
            workspace_path=f"workspace/{request.match_info['user']}", network=False
        ) as env:
            async for event in CodeActAgent(model, env.executor).run(task).stream():
                await send(type(event).__name__, dataclasses.asdict(event))
    except FreeactError as error:
        await send("Error", {"text": str(error)})
    return stream


app = web.Application()
app.router.add_post("/{user:[a-z0-9]+}", ask)
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), handler_cancellation=True)
