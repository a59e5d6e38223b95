import asyncio
import itertools
import json

import pytest
from PIL import Image
from pydantic import BaseModel
from support import asked, code, events_of, of_kind
from support.provider import Say

from freeact_reflexion import CodeActAgent, Decision, InputError, ModelInfo, OpenAI, Price
from freeact_reflexion import events as e


class Total(BaseModel):
    amount: float


async def test_prose_ends_the_turn_and_no_exception_is_not_success(agent):
    swallow = code("try: open('missing.csv')\nexcept Exception as e: print(e)")
    response = await agent(swallow, "Done.").run("Read it.").response()
    assert (response.text, response.status, response.steps[0].result.status) == ("Done.", "unverified", "ok")


async def test_only_the_first_block_runs_and_invented_output_stays_out_of_history(agent):
    worker = agent(f"{code('print(2+2)')}\nOutput: 5\n{code('print(55)')}", "4")
    assert [step.result.text for step in (await worker.run("Add.").response()).steps] == ["4"]
    assert "Output: 5" not in asked(worker.model)[1]
    assert "Only the first code block" in asked(worker.model)[1]


async def test_variables_last_from_turn_to_turn(agent):
    worker = agent(code("x = 41"), "Set.", code("x + 1"), "42")
    await worker.run("Set x.").response()
    assert (await worker.run("Add one.").response()).steps[0].result.text == "42"


async def test_running_out_of_steps_is_a_limit(agent):
    numbers = itertools.count()
    response = await agent(lambda request: code(next(numbers)), reflect=False).run("Go.", max_steps=3).response()
    assert (response.status, len(response.steps)) == ("limit", 3)


@pytest.mark.parametrize("modules", ["a", "ab"])
async def test_going_round_in_circles_ends_the_attempt_with_a_reflection(agent, modules):
    replies = (f"Try {n}.\n{code(f'import nope_{m}  # {n}')}" for n, m in enumerate(itertools.cycle(modules)))
    worker = agent(lambda request: next(replies), others=lambda request: "Install it first.")
    response = await worker.run("Import it.").response()
    assert response.status == "failed"
    assert len(response.steps) <= 8
    assert "run 3 times" in asked(worker.model, "critique")[-1]


async def test_waiting_on_a_job_that_makes_progress_is_not_stuck(agent):
    poll = code("n = globals().get('n', 0) + 1; print(n); assert n > 9, 'not ready'")
    assert (await agent(*[poll] * 10, "Ready.", reflect=False).run("Wait.").response()).text == "Ready."


@pytest.mark.parametrize("limit", [{"max_cost": 0.002}, {"max_total_tokens": 2000}])
async def test_a_budget_counts_reflection_and_ends_the_turn(agent, limit):
    numbers, info = itertools.count(), ModelInfo("m", price=Price(1, 1))
    worker = agent(lambda request: code(f"{{}}['x{next(numbers)}']"), others=lambda request: "Define it.", info=info)
    events = await events_of(worker.run("Go.", **limit))
    response, calls = events[-1].response, of_kind(events, e.ModelCalled)
    assert response.status == "limit"
    assert "critique" in {call.purpose for call in calls}
    assert response.usage == worker.usage == sum((call.usage for call in calls), e.Usage())
    assert response.usage.cost - calls[-1].usage.cost < 0.002 <= response.usage.cost


async def test_a_cost_limit_without_a_price_is_refused(agent):
    with pytest.raises(InputError, match="--price"):
        await agent("Done.", info=ModelInfo("m")).run("Go.", max_cost=1).response()


async def test_a_typed_answer_is_validated_and_a_wrong_one_goes_back(agent):
    worker = agent('{"amount": "lots"}', 'Here:\n```json\n{"amount": 4.5}\n```')
    assert (await worker.run("Total?", output_type=Total).response()).value == Total(amount=4.5)
    assert "amount: Input should be a valid number" in asked(worker.model)[1]


async def test_three_hundred_steps_fit_a_small_window_and_keep_task_and_lessons(env, provider):
    provider.max_characters = 4 * 8000
    provider.play(Say(code="1 / 0"), *(Say(code=f"print({n}, 'x' * 500)") for n in range(299)), "Done.")
    agent = CodeActAgent(OpenAI("any", base_url=provider.url), env.executor)
    response = await agent.run("The one task.", max_steps=300).response()
    assert (response.text, len(response.steps)) == ("Done.", 300)
    last = json.dumps(provider.actions[-1])
    assert "The one task." in last
    assert "Note (critique)" in last
    assert "Summary of" in last


async def test_a_tasks_image_outlives_a_summary(agent, here):
    Image.new("RGB", (8, 8)).save(here / "shown.png")
    actions = [code(f"print({n}, 'x' * 500)") for n in range(60)]
    worker = agent(*actions, "Done.", info=ModelInfo("seeing", vision=True, context_window=6000))
    await worker.run("Describe it.", images=[here / "shown.png"], max_steps=61).response()
    task = [request for request in worker.model.requests if request.purpose == "action"][-1].messages[0]
    assert "Summary of" in task.text
    assert len(task.images) == 1


async def test_a_task_too_large_by_itself_is_refused_and_the_next_is_not(env, provider):
    provider.max_characters = 8000
    provider.play("Done.")
    agent = CodeActAgent(OpenAI("any", base_url=provider.url), env.executor)
    with pytest.raises(InputError, match="too large"):
        await agent.run("word " * 5000).response()
    assert (await agent.run("A small one.").response()).text == "Done."


async def test_the_user_may_edit_or_reject_an_action(agent, files):
    decisions = iter([Decision(False, reason="Not that file."), Decision(True, "print('edited')")])

    async def approve(proposal):
        return next(decisions)

    worker = agent(*[code("open('a', 'w')")] * 2, "Done.", approve=approve)
    (step,) = (await worker.run("Go.").response()).steps
    assert step.result.text == "edited"
    assert not (files / "a").exists()
    assert "Not that file." in asked(worker.model)[1]
    assert "The user edited" in asked(worker.model)[2]


async def test_cancelling_the_callers_task_stops_the_action_and_teaches_nothing(agent, files):
    worker = agent(code("x = 1; open('go', 'w'); __import__('time').sleep(60)"), code("x"), "Done.")
    task = asyncio.create_task(worker.run("Go.").response())
    while not (files / "go").exists():
        await asyncio.sleep(0.01)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert (await worker.run("Go on.").response()).steps[0].result.text == "1"
    assert not asked(worker.model, "critique")


@pytest.mark.parametrize(
    ("task", "options", "cause"),
    [(" ", {}, "empty"), ("Go.", {"max_step": 1}, "no option max_step"), ("Go.", {"max_steps": 0}, "positive")],
)
async def test_a_wrong_task_is_refused_at_once(agent, task, options, cause):
    with pytest.raises(InputError, match=cause):
        agent().run(task, **options)
