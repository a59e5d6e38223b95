import asyncio
import os

import pytest
from support import asked, code, wait_until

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
    assert first.result.text == "10"
    assert "Too dear." in second.result.text


@pytest.mark.parametrize(("tools", "cause"), [([price, price], "Two tools"), ([lambda: 1], "no usable name")])
async def test_unusable_tools_are_refused(start, tools, cause):
    with pytest.raises(InputError, match=cause):
        await start(tools=tools)


LATER = """
import threading
def late():
    try:
        outcome = str(price('pen'))
    except Exception as error:
        outcome = str(error)
    open('outcome', 'w').write(outcome)
threading.Timer(1, late).start()
"""


@pytest.mark.parametrize("meanwhile", ["nothing", "direct code", "another agent"])
async def test_a_call_that_comes_after_an_approved_turn_is_refused(backend, start, meanwhile):
    env, proposals = await start(tools=[price]), []
    model = ScriptedModel([code(LATER), "Done."])
    await CodeActAgent(model, env.executor, approve=lambda p: not proposals.append(p.kind)).run("Go.").response()
    wait = "import time; time.sleep(2); price('pen')['total']"
    if meanwhile == "direct code":
        assert (await env.executor.execute(wait)).text == "2"
    elif meanwhile == "another agent":
        response = await CodeActAgent(ScriptedModel([code(wait), "Done."]), env.executor).run("Go.").response()
        assert response.steps[0].result.text == "2"
    await asyncio.to_thread(wait_until, lambda: (path := env.workdir / "outcome").exists() and path.read_text())
    assert "needs the user's approval" in (env.workdir / "outcome").read_text()
    assert proposals == ["action"]


async def test_a_question_that_is_open_when_the_turn_ends_is_withdrawn(start):
    env, answer = await start(tools=[price]), asyncio.Event()

    async def approve(proposal):
        return proposal.kind == "action" or await answer.wait()

    model = ScriptedModel([code(LATER + "import time; time.sleep(1.5)"), "Done."])
    await CodeActAgent(model, env.executor, approve=approve).run("Go.").response()
    answer.set()
    await asyncio.to_thread(wait_until, lambda: (path := env.workdir / "outcome").exists() and path.read_text())
    assert "cancelled" in (env.workdir / "outcome").read_text()
