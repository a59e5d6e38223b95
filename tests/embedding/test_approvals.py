"""Approval as an event. test_service.py has the kill."""

import asyncio
import contextlib

import pytest
from support import asked, code, events_of, of_kind

from freeact_reflexion import CodeActAgent, Decision, InputError, ScriptedModel, events, execution_environment


async def next_request(turn, *answered):
    async for event in turn.stream():
        if isinstance(event, events.ApprovalRequested) and event not in answered:
            return event
    pytest.fail(f"The turn ended: {await turn.response()}")


@pytest.fixture
def serving(kind):
    """Each block stands for a process that opens the session, and shuts down cleanly."""

    @contextlib.asynccontextmanager
    async def serve(*replies, **options):
        async with execution_environment(sandbox=kind, **options) as env:
            yield CodeActAgent(ScriptedModel(replies), env.executor, session_id="s", approve="event", reflect=False)

    return serve


async def test_a_request_is_answered_once_in_its_own_session_also_a_subagents(agent):
    replies = [code("x = 1"), code("x = 2"), code("print(subagent('Read x.'))"), code("x"), "It is 3.", "Done."]
    asker, other = agent(*replies, approve="event", session_id="a"), agent(approve="event", session_id="b")
    answerer = agent(approve="event", session_id="a")
    turn, seen = asker.run("Go."), []
    for decision in (Decision(False, reason="Never set it to one"), Decision(True, "x = 3"), True, True):
        seen.append(request := await next_request(turn, *seen))
        assert await answerer.pending_approvals() == [request]
        with pytest.raises(InputError, match="no open request"):
            await other.answer(request.id, True)
        with pytest.raises(InputError, match="True, False or a Decision"):
            await answerer.answer(request.id, "no")
        both = await asyncio.gather(*(answerer.answer(request.id, decision) for _ in "12"), return_exceptions=True)
        assert both[0] is turn
        assert isinstance(both[1], InputError)
        if len(seen) == 3:
            turn.send("This is for the parent.")
    happened = await events_of(turn)
    assert of_kind(happened, events.SubagentStep)[0].step.result.text == "3"
    assert of_kind(happened, events.ApprovalClosed) == [events.ApprovalClosed(request.id, True) for request in seen]
    assert "Never set it to one" in asked(asker.model)[1]
    assert ["for the parent" in request for request in asked(asker.model)[3:]] == [False, False, True]


async def test_losing_the_listener_keeps_a_request_and_a_cancel_a_new_turn_or_an_undo_withdraws_it(agent):
    helper = agent(lambda request: "Done." if request.messages[-1].text.endswith("\n1") else code("1"), approve="event")

    async def leave_waiting():
        request = await next_request(turn := helper.run("Go."))
        listening = asyncio.create_task(turn.response())
        await asyncio.sleep(0)
        listening.cancel()
        await asyncio.wait([listening])
        assert (await turn.response()).reason == events.AWAITING_APPROVAL
        assert await helper.pending_approvals() == [request]
        return request

    assert (await (await helper.answer((await leave_waiting()).id, True)).response()).text == "Done."
    overtaken = await leave_waiting()
    cancelled = await next_request(turn := helper.run("Instead."))
    turn.cancel()
    assert events.ApprovalClosed(cancelled.id, answered=False) in await events_of(turn)
    assert "withdrawn" in of_kind(await events_of(turn), events.Notice)[0].text
    undone = await leave_waiting()
    await helper.undo()
    await helper.redo()
    for request in (overtaken, cancelled, undone):
        with pytest.raises(InputError, match="no open request"):
            await helper.answer(request.id, True)


async def test_after_a_restart_the_turn_goes_on_with_its_variables_inputs_checks_and_bill(serving, files):
    options = {"check": lambda attempt: attempt.answer == "Right.", "max_steps": 2}
    async with serving(code("rows.append(3); open('a', 'w').close()"), code("print(rows)")) as agent:
        first = await next_request(turn := agent.run("Go.", inputs={"rows": [1, 2]}, **options))
        turn.send("Mind the gap.")
        await agent.answer(first.id, True)
        second = await next_request(turn, first)
    async with serving("Wrong.", code("print(rows, __import__('os').listdir())"), "Right.") as agent:
        assert await agent.pending_approvals() == [second]
        with pytest.raises(InputError, match="started with check=, max_steps="):
            await agent.answer(second.id, True)
        turn = await agent.answer(second.id, True, **options)
        await agent.answer((await next_request(turn)).id, True)
        response, prompts = await turn.response(), asked(agent.model)
        assert [step.result.text for step in response.steps] == ["", "[1, 2, 3]", "[1, 2] []"]
        assert (response.status, response.attempts, response.usage) == ("verified", 2, agent.usage)
        assert [prompt.count("Mind the gap.") for prompt in prompts] == [1, 1, 1]
        assert "stopped" not in prompts[0]
        assert await agent.tasks() == ["Go."]
        assert not list(files.parent.glob("sessions/*/inputs"))
        await agent.undo()
        with pytest.raises(InputError, match="no variable rows"):
            await agent.executor.get("rows")


async def test_a_tool_call_that_is_approved_after_a_restart_runs_once_and_its_action_is_not_repeated(serving, files):
    paid = []

    def pay(amount: int) -> None:
        paid.append(amount)

    async with serving(code("open('log', 'a').write('x'); pay(5)"), tools=[pay]) as agent:
        action = await next_request(agent.run("Pay."))
        call = await next_request(await agent.answer(action.id, True), action)
    async with serving(code("pay(5); pay(5)"), "Done.", tools=[pay]) as agent:
        action = await next_request(await agent.answer(call.id, True))
        assert "pay(5)\n```\nThe user has since approved it, but it has not run" in asked(agent.model)[0]
        again = await next_request(await agent.answer(action.id, True), action)
        assert paid == [5]
        assert (await (await agent.answer(again.id, False)).response()).text == "Done."
    assert (paid, (files / "log").read_text()) == ([5], "x")


async def test_after_a_restart_no_label_runs_in_place_of_a_secret_and_inputs_that_hold_one_are_asked_for(serving):
    secret = "tok-8f3a9c2e7b1d4f60"
    options, inputs = {"env": {"API_TOKEN": secret}}, {"key": secret, "rows": [1]}
    async with serving(code("rows.append(2)"), code(f"print(len('{secret}'))"), **options) as agent:
        first = await next_request(agent.run("Go.", inputs=inputs))
        second = await next_request(await agent.answer(first.id, True), first)
        with pytest.raises(InputError, match=r"holds \[secret API_TOKEN\]"):
            await agent.answer(second.id, Decision(True, f"{second.code} # edited"))
    async with serving(code("print(len(key), rows)"), "Done.", **options) as agent:
        with pytest.raises(InputError, match="Pass inputs= with key, rows"):
            await agent.answer(second.id, True)
        turn = await agent.answer(second.id, True, inputs=inputs)
        await agent.answer((await next_request(turn)).id, True)
        assert [step.result.text for step in (await turn.response()).steps] == ["", "20 [1, 2]"]
        assert "approved this action, but it has not run" in asked(agent.model)[0]


async def test_a_turn_that_cannot_go_on_keeps_its_request_and_protects_what_it_began_with(serving, files):
    (files / "tests.txt").write_text("kept")
    async with serving(code("import os; os.remove('tests.txt')"), code("print(1)")) as agent:
        first = await next_request(agent.run("Go.", protect=["tests.txt"], attempts=1))
        second = await next_request(await agent.answer(first.id, True), first)
    async with serving("Done.") as agent:
        with pytest.raises(InputError, match="names nothing"):
            await agent.answer(second.id, True, protect=["test.txt"], attempts=1)
        assert await agent.pending_approvals() == [second]
        turn = await agent.answer(second.id, True, protect=["tests.txt"], attempts=1)
        assert await agent.pending_approvals() == []
        response = await turn.response()
    assert [step.result.text for step in response.steps] == ["", "1"]
    assert (response.status, response.reason) == ("failed", "The attempt altered tests.txt, which must stay as it is.")
