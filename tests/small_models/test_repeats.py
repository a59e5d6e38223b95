"""A small model's failing action is not run again unchanged."""

import pytest
from support import code

from freeact_reflexion import CodeActAgent, ModelInfo, load_model
from freeact_reflexion.events import ExecutionResult, Failure, Step
from freeact_reflexion.small_models.repeats import would_fail_again

SMALL = ModelInfo("small", small=True)
LOAD = "df = pd.read_csv('a.csv')"
SUM = "print(df['amount'].sum())"


def step(text, error=""):
    return Step(1, text, ExecutionResult("", "error" if error else "ok", failure=Failure(error) if error else None))


@pytest.mark.parametrize(
    ("again", "steps", "expected"),
    [
        (SUM, [step(SUM, "KeyError")], True),
        (f"# Once more\n{SUM}\n", [step(SUM, "KeyError")], True),
        (SUM, [step(SUM, "KeyError"), step("print(df.columns)")], True),
        (SUM, [step(SUM, "KeyError"), step(LOAD)], False),
        (SUM, [step(SUM, "KeyError"), step("df.rename(columns=str.lower, inplace=True)")], False),
        (f"{LOAD}\n{SUM}", [step(f"{LOAD}\n{SUM}", "KeyError"), step("df = 1")], True),
        (LOAD, [step(LOAD, "NameError"), step("import pandas as pd")], False),
        ("import x", [step("import x", "ModuleNotFoundError"), step("%pip install x")], False),
        ("import x", [step("import x", "ModuleNotFoundError")], True),
        ("print(1", [step("print(1", "SyntaxError")], True),
        (SUM, [step(SUM)], False),
        (SUM, [step(LOAD, "KeyError")], False),
        ("", [step("# Nothing", "died")], False),
    ],
)
def test_code_would_fail_again_unless_what_it_rests_on_has_changed(again, steps, expected):
    assert would_fail_again(again, steps) is expected


async def test_only_a_small_models_repeat_is_withdrawn(agent):
    replies = [code("1 / 0"), code("1/0"), code("print(2)"), "2"]
    small, large = agent(*replies, info=SMALL, reflect=False), agent(*replies, reflect=False)
    assert [step.code for step in (await small.run("Go.").response()).steps] == ["1 / 0", "print(2)"]
    assert [request.resample for request in small.model.requests] == [False, False, True, False]
    assert len((await large.run("Go.").response()).steps) == 3


async def test_one_that_only_repeats_itself_stops_and_the_reason_names_the_error(agent):
    response = await agent(lambda request: code("1 / 0"), info=SMALL, reflect=False).run("Go.").response()
    assert len(response.steps) == 1
    assert "ZeroDivisionError" in response.reason


async def test_a_server_at_temperature_0_is_asked_to_sample_for_that_reply_alone(env, provider):
    provider.play(code("1 / 0"), code("1 / 0"), code("print(2)"), "2")
    model = load_model("openai/test", base_url=f"{provider.url}/v1", temperature=0, small=True)
    await CodeActAgent(model, env.executor, reflect=False).run("Go.").response()
    assert [body["temperature"] for body in provider.actions] == [0, 0, 0.7, 0]
