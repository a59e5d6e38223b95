"""What hooks can do, the order in which they are called, and what happens when one raises or is cancelled."""

import asyncio
import json
from dataclasses import replace
from datetime import datetime

import pytest
from support import asked, code, events_of, of_kind

from freeact_reflexion import (
    CodeActAgent,
    Decision,
    Hooks,
    InputError,
    Memory,
    ModelInfo,
    Note,
    ScriptedModel,
    Verdict,
    Withdrawal,
)
from freeact_reflexion import events as e

METHODS = [name for name in vars(Hooks) if not name.startswith(("_", "around_"))]


def hooks(**methods):
    """Hooks whose methods are these plain functions of the context and the other arguments."""

    def as_method(function):
        async def method(self, *arguments):
            result = function(*arguments)
            return await result if asyncio.iscoroutine(result) else result

        return method

    return type("Mine", (Hooks,), {name: as_method(function) for name, function in methods.items()})()


def tracing(calls, label=""):
    return hooks(**{name: lambda *_, name=name: calls.append(label + name) for name in METHODS})


def double(number: int) -> int:
    return 2 * number


@pytest.fixture
async def env(start):
    return await start(tools=[double])


async def test_a_turn_calls_the_methods_in_the_order_in_which_they_are_listed(agent):
    calls = []
    await agent(code("double(1)"), "2", hooks=[tracing(calls)]).run("Go.").response()
    assert calls == [*METHODS[:-2], "before_model_call", "after_model_call", "after_reply", *METHODS[-2:]]


async def test_hooks_come_in_the_order_given_after_the_stock_ones_and_before_approval(agent):
    seen = []

    def first(ctx, prompt):
        seen.extend(note.text for note in prompt.reminders)

    edits = [hooks(before_action=lambda ctx, code, n=n: Decision(True, f"{code} + {n}")) for n in (10, 200)]
    worker = agent(
        code("1"), "Done.", hooks=[hooks(before_attempt=first), *edits], approve=lambda p: not seen.append(p.code)
    )
    worker.memory.teach("Widgets are counted in dozens.")
    (step,) = (await worker.run("Count the widgets in dozens.").response()).steps
    assert seen == ["Widgets are counted in dozens.", "1 + 10 + 200"]
    assert step.result.text == "211"


async def test_the_first_veto_ends_the_round_and_is_an_event(agent):
    calls = []
    worker = agent(
        code("1"), "Done.", hooks=[hooks(before_action=lambda *_: Decision(False, reason="No.")), tracing(calls)]
    )
    events = await events_of(worker.run("Go."))
    assert "before_action" not in calls
    assert of_kind(events, e.ApprovalDecided) == [e.ApprovalDecided("action", "1", False, "No.", "Mine")]
    assert not of_kind(events, e.ActionStarted)


async def test_hooks_change_the_prompt_the_request_the_result_and_add_notes(agent):
    mine = hooks(
        before_attempt=lambda ctx, prompt: replace(
            prompt.with_note("rule", "Be exact."), system=(*prompt.system, "Own.")
        ),
        before_model_call=lambda ctx, request: replace(request, system=request.system + " Sent."),
        after_action=lambda ctx, result: replace(result, text="hidden"),
        after_step=lambda ctx, step: [Note("step", f"It printed {step.result.text}.")],
    )
    worker = agent(code("6 * 7"), "Done.", hooks=[mine])
    await worker.run("Go.").response()
    assert worker.model.requests[1].system.endswith("Own. Sent.")
    assert asked(worker.model)[1].endswith(
        "\n\nNote (rule): Be exact.\n\nGo.\n```python\n6 * 7\n```\nOutput:\nhidden\n\nNote (step): It printed hidden."
    )


async def test_a_withdrawn_reply_stays_out_and_endless_withdrawals_fail_the_attempt(agent):
    picky = hooks(after_reply=lambda ctx, reply, steps: None if reply.message.text == "good" else Withdrawal("Again."))
    worker = agent("poor", "good", *["poor"] * 5, hooks=[picky], reflect=False)
    assert (await worker.run("Go.").response()).text == "good"
    assert asked(worker.model)[1].endswith("Go.\n\nAgain.")
    assert (await worker.run("Go.").response()).reason == "5 replies were withdrawn."


async def test_tool_calls_can_be_vetoed_and_are_events(agent):
    mine = hooks(before_tool_call=lambda ctx, call: call != "double(13)")
    worker = agent(code("double(2)"), code("double('x')"), code("double(13)"), "Done.", hooks=[mine], reflect=False)
    events = await events_of(worker.run("Go."))
    worked, failed = of_kind(events, e.ToolCalled)
    assert worked == e.ToolCalled("double", "double(2)")
    assert "valid integer" in failed.error
    assert "rejected" in events[-1].response.steps[2].result.text


async def test_a_checks_verdict_and_the_users_take_the_same_path(agent):
    verdicts = []
    mine = hooks(on_verdict=lambda ctx, r: verdicts.append((r.verdict.outcome, r.verdict.by, r.answer, r.is_revision)))
    worker = agent("42", hooks=[mine], reflect=False)
    await worker.run("Go.", check="true").response()
    await worker.correct("Too short.")
    await worker.accept()
    assert verdicts == [
        ("verified", "check", "42", False),
        ("failed", "user", "42", True),
        ("verified", "user", "42", True),
    ]


async def test_a_hook_cannot_verify_an_attempt(agent):
    mine = hooks(after_attempt=lambda ctx, result: replace(result, verdict=Verdict("verified")))
    response = await agent("a", hooks=[mine], reflect=False).run("Go.", check="false", attempts=1).response()
    assert response.verdict.outcome == "failed"


@pytest.mark.parametrize("how", ["raises", "is cancelled"])
@pytest.mark.parametrize("method", [name for name in METHODS if "tool" not in name])
async def test_a_hook_that_fails_ends_the_turn_and_the_agent_goes_on(agent, method, how):
    calls, turns = [], []

    async def fail(*_):
        if len(turns) == 1 and how == "raises":
            raise KeyError("mine")
        if len(turns) == 1:
            turns[0].cancel()
            await asyncio.sleep(60)

    def play(request):
        return "Done." if request.messages[-1].text.startswith("Output") or len(turns) > 1 else code("1")

    worker = agent(play, hooks=[hooks(**{method: fail}), tracing(calls)])
    turns.append(worker.run("Go.", check="true"))
    events = []
    try:
        async for event in turns[0].stream():
            events.append(event)
    except KeyError:
        events.append("raised")
    finished = events[-2] if how == "raises" else events[-1]
    assert (events[-1] == "raised") == (how == "raises")
    keeps_its_verdict = (method, how) == ("on_verdict", "is cancelled")
    assert finished.response.status == ("verified" if keeps_its_verdict else "error")
    assert finished.response.attempts <= 1
    assert method not in calls
    assert worker.memory.lessons() == []
    turns.append(worker.run("Again."))
    assert (await turns[1].response()).text == "Done."


@pytest.mark.parametrize("method", ["before_tool_call", "after_tool_call"])
async def test_an_error_in_a_tool_hook_fails_that_call_only(agent, method):
    worker = agent(code("double(1)"), "Done.", hooks=[hooks(**{method: lambda *_: 1 / 0})], reflect=False)
    response = await worker.run("Go.").response()
    assert "ZeroDivisionError" in response.steps[0].result.text
    assert response.status == "unverified"


async def test_mistakes_in_hooks_are_named(agent):
    class NotAsync(Hooks):
        def before_action(self, ctx, code): ...

    for given, cause in ((Hooks, "instances"), (NotAsync(), "NotAsync.before_action must be defined with `async def`")):
        with pytest.raises(InputError, match=cause):
            agent(hooks=[given])
    with pytest.raises(InputError, match=r"Mine\.before_action returned 'no'\. Return a Decision"):
        await agent(code("1"), hooks=[hooks(before_action=lambda *_: "no")]).run("Go.").response()


async def test_a_child_shares_the_budget_and_logged_events_say_whose_they_are(agent, env):
    ids = []

    async def consult(ctx, prompt):
        child = ctx.child("Advise.")
        ids.extend([ctx.run_id, child.run_id])
        assert await child.ask("Be brief.", "How?") == "Like so."
        assert ctx.usage == child.usage != e.Usage()

    worker = agent("Done.", others=["Like so."], hooks=[hooks(before_attempt=consult)])
    response = await worker.run("Go.").response()
    lines = map(json.loads, (env.workspace_path / f"sessions/{worker.session}.jsonl").read_text().splitlines())
    logged = [line for line in lines if hasattr(e, line["type"])]
    assert {(line["run_id"], line["parent_id"]) for line in logged} == {(ids[0], None), (ids[1], ids[0])}
    assert all(datetime.fromisoformat(line["time"]).tzinfo for line in logged)
    assert response.usage == worker.usage


async def test_compaction_is_an_event(agent):
    filler = [code(f"print({n}, 'y' * 900)") for n in range(6)]
    events = await events_of(agent(*filler, "Done.", info=ModelInfo("m", context_window=2000)).run("Go."))
    assert of_kind(events, e.Compacted)[0].after < of_kind(events, e.Compacted)[0].before


async def test_a_subclass_of_memory_has_its_own_methods_called(env, here):
    class Noting(Memory):
        def note(self, text, episode, failure=None):
            return super().note(text.upper(), episode, failure)

    model = ScriptedModel([code("1 / 0"), "No."], others=["Do not divide."])
    response = await CodeActAgent(model, env.executor, memory=Noting(here / "m.db")).run("Go.").response()
    assert response.lessons_written[0].text == "DO NOT DIVIDE."
