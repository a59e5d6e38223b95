"""A host tool acts for whoever set the turn: it gets that caller's `deps` and context variables."""

import asyncio
from contextvars import ContextVar

from support import asked, code

from freeact_reflexion import CodeActAgent, RunContext, ScriptedModel

tenant = ContextVar("tenant", default="nobody")


def first(ctx: RunContext, n: int) -> str:
    tenant_before = tenant.get()
    tenant.set("changed by a tool")
    return f"{ctx.deps} {tenant_before} {n}"


async def middle(n: int, ctx: "RunContext", m: int = 5) -> str:
    return f"{ctx.deps} {tenant.get()} {n + m}"


def last(*numbers: int, ctx: RunContext | None = None) -> str:
    return f"{ctx and ctx.deps} {tenant.get()} {sum(numbers)}"


async def test_each_turns_tools_see_its_own_caller(start):
    tenant.set("opener")
    env = await start(tools=[first, middle, last])
    in_thread = "__import__('concurrent.futures').futures.ThreadPoolExecutor().submit(first, n=4).result()"
    action = code(f"print(first('1'), middle(1, 1), last(1, 2), {in_thread}, sep='|')")

    async def set_task(name):
        tenant.set(name)
        model = ScriptedModel([action, code("first(1, ctx='bob')"), "Done."])
        return model, CodeActAgent(model, env.executor, reflect=False).run("Go.", deps=name.upper())

    async def do_task(name):
        model, turn = await set_task(name)
        return model, await turn.response()

    results = {name: await asyncio.create_task(do_task(name)) for name in ("ann", "bob")}
    model, handed_over = await asyncio.create_task(set_task("cy"))
    results["cy"] = model, await handed_over.response()
    for name, (model, response) in results.items():
        assert response.steps[0].result.text.split("|") == [f"{name.upper()} {name} {n}" for n in (1, 2, 3, 4)]
        assert "unexpected keyword argument 'ctx'" in response.steps[1].result.text
        assert "def middle(n: int, m: int = 5) -> str" in asked(model)[0]
        assert "RunContext" not in asked(model)[0]

    assert (await env.executor.execute("print(last(1))")).text == "None opener 1"
    assert "only while an agent's turn is running" in (await env.executor.execute("first(1)")).text
