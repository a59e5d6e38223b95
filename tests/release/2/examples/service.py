"""A web service in which each user has an agent that asks before it acts. Requests stay open over a restart.

    python examples/service.py 8080
    curl -N localhost:8080/ann/tasks -d '{"task": "Total the amounts.", "inputs": {"amounts": [12, 30]}}'
    curl localhost:8080/ann/approvals
    curl -N localhost:8080/ann/approvals/ID -d '{"run": true}'
    curl localhost:8080/ann/messages -d '{"text": "Put the result into `total`."}'
    curl localhost:8080/ann/variables/total

It takes the user's name from the path and has no log-in, so it listens on loopback alone.
"""

import asyncio
import contextlib
import dataclasses
import json
import sys
from collections.abc import AsyncIterator, Awaitable, Callable

from aiohttp import web

from freeact_reflexion import (
    CodeActAgent,
    Decision,
    Event,
    FreeactError,
    InputError,
    RunContext,
    Turn,
    events,
    execution_environment,
    load_model,
)

model = load_model()
agents: dict[str, CodeActAgent] = {}
turns: dict[str, Turn] = {}
environments = contextlib.AsyncExitStack()
starting = asyncio.Lock()
routes = web.RouteTableDef()


def account_name(ctx: RunContext) -> str:
    """The name of the user's account."""
    return str(ctx.deps)  # The model cannot choose this, so it cannot ask for another user's.


async def agent_of(user: str) -> CodeActAgent:
    async with starting:
        if user not in agents:
            opening = execution_environment(user=user, tools=[account_name], network=False)
            env = await environments.enter_async_context(opening)
            agents[user] = CodeActAgent(model, env.executor, session_id="main", approve="event")
            await agents[user].resume()
    return agents[user]


@routes.post("/{user}/tasks")
async def set_task(request: web.Request) -> web.StreamResponse:
    user, body = request.match_info["user"], await request.json()
    turn = (await agent_of(user)).run(body.get("task"), inputs=body.get("inputs"), deps=user)
    await anext(turn.stream())  # This starts it, or raises if the user's last turn is still running.
    turns[user] = turn
    return await stream(request, turn.stream())


@routes.get("/{user}/approvals")
async def list_approvals(request: web.Request) -> web.Response:
    agent = await agent_of(request.match_info["user"])
    return web.json_response(list(map(dataclasses.asdict, await agent.pending_approvals())))


@routes.post("/{user}/approvals/{id}")
async def answer(request: web.Request) -> web.StreamResponse:
    user, id, body = request.match_info["user"], request.match_info["id"], await request.json()
    decision = Decision(body.get("run"), reason=body.get("reason", ""))
    turns[user] = await (await agent_of(user)).answer(id, decision, deps=user)
    happening = turns[user].stream()
    async for event in happening:  # Earlier responses have had the events up to this answer.
        if event == events.ApprovalClosed(id, answered=True):
            break
    return await stream(request, happening)


@routes.post("/{user}/messages")
async def steer(request: web.Request) -> web.Response:
    if (turn := turns.get(request.match_info["user"])) is None:
        raise InputError("No turn is running.")
    turn.send((await request.json()).get("text"))
    return web.json_response({})


@routes.get("/{user}/variables/{name}")
async def read_variable(request: web.Request) -> web.Response:
    agent = await agent_of(request.match_info["user"])
    return web.json_response(text=json.dumps(await agent.executor.get(request.match_info["name"]), default=str))


async def stream(request: web.Request, happening: AsyncIterator[Event]) -> web.StreamResponse:
    """Send events as JSON lines, until the turn ends or asks. It goes on waiting after this response."""
    response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
    await response.prepare(request)
    with contextlib.suppress(FreeactError):  # `TurnFinished` has given the reason.
        async for event in happening:
            line = json.dumps({"type": type(event).__name__, **dataclasses.asdict(event)}, default=str)
            await response.write(f"{line}\n".encode())
            if isinstance(event, events.ApprovalRequested):
                break
    return response


@web.middleware
async def explain_errors(
    request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
) -> web.StreamResponse:
    try:
        return await handler(request)
    except (InputError, json.JSONDecodeError) as error:
        return web.json_response({"error": str(error)}, status=400)


app = web.Application(middlewares=[explain_errors])
app.add_routes(routes)
app.on_shutdown.append(lambda app: environments.aclose())
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]))
