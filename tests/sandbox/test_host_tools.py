import asyncio
import os

import pytest
from support import asked, code

from freeact_reflexion import CodeActAgent, Decision, InputError, ScriptedModel


def price(item: str, count: int = 1) -> dict:
    """Look up a price."""
    return {"total": {"pen": 2}[item] * count, "pid": os.getpid()}


async def wait(seconds: float) -> str:
    await asyncio.sleep(seconds)
    return "waited"


async def test_tools_run_on_the_host_with_the_network_off(backend, start):
    run = (await start(tools=[price, wait], network=False)).executor.execute
    assert (await run("price('pen', count=3), wait(0)")).text == f"({{'total': 6, 'pid': {os.getpid()}}}, 'waited')"
    assert "(item: str, count: int = 1) -> dict" in (await run("import inspect; inspect.signature(price)")).text
    assert (await run("print(price.__doc__)")).text == "Look up a price."
    assert "JSON values only" in (await run("price(object())")).text
    assert "valid integer" in (await run("price('pen', 'many')")).text
    assert "KeyError" in (await run("price('ink')")).text
    assert (await run("wait(60)", timeout=1)).variables_kept


async def test_the_model_is_shown_the_tool_and_the_user_may_edit_or_reject_a_call(start):
    decisions = [Decision(True, "price('pen', 5)"), Decision(False, reason="Too dear.")]

    async def approve(proposal):
        return decisions.pop(0) if proposal.kind == "tool" else True

    model = ScriptedModel([code("print(price('pen')['total'])"), code("price('pen')"), "Done."])
    agent = CodeActAgent(model, (await start(tools=[price])).executor, approve=approve, reflect=False)
    first, second = (await agent.run("Price a pen.").response()).steps
    assert "def price(item: str, count: int = 1)" in asked(model)[0]
    assert first.result.text == "10" and "Too dear." in second.result.text


@pytest.mark.parametrize(("tools", "cause"), [([price, price], "Two tools"), ([lambda: 1], "no usable name")])
async def test_unusable_tools_are_refused(start, tools, cause):
    with pytest.raises(InputError, match=cause):
        await start(tools=tools)
