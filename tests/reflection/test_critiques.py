"""A critique is paid for only where there is something to learn, and its writer sees the whole attempt."""

from support import asked, code

from freeact_reflexion import ModelInfo
from freeact_reflexion import events as e
from freeact_reflexion.core.describing import describe_steps


async def test_a_slip_that_the_next_action_fixes_costs_no_call_and_leaves_no_lesson(agent):
    slips = ["print(1", "total = 1\nprint(totl)", "if total:\nprint(1)", "def f():\n    return pd\nf()", "return 1"]
    for small in (False, True):
        actions = (code(action) for slip in slips for action in (slip, "print(1)"))
        worker = agent(*actions, "1", info=ModelInfo("m", small=small), skills=False)
        await worker.run("Go.").response()
        assert not asked(worker.model, "critique")
        assert not worker.memory.lessons()


async def test_a_slip_that_is_repeated_or_comes_from_the_data_is_critiqued(agent):
    for actions in (["totl", "totl + 1"], ["print(1", "print((1)"], ["import ast\nast.literal_eval('1 2')"]):
        worker = agent(*map(code, actions), "No.", others=["Look again."], memory=False)
        await worker.run("Go.").response()
        assert len(asked(worker.model, "critique")) == 1


async def test_the_critic_sees_every_action_the_diff_and_the_check_and_so_does_the_next_attempt(agent, env):
    (env.workdir / "rates.py").write_text("VAT = 19\n")
    edit = "open('rates.py', 'w').write('VAT = ' + str(7 * 11))\nopen('big.txt', 'w').write('line\\n' * 9000)"
    actions = [edit, *(f"print('step{n}', 'x' * 7000)" for n in range(8))]
    worker = agent(*map(code, actions), "Done.", "Again.", others=lambda request: "Use 21.")
    await worker.run("Set the rate.", check="echo wanted $((3 * 7)); false", attempts=2).response()
    question = asked(worker.model, "critique")[0]
    assert all(f"step{n} x" in question for n in range(8))
    assert "wanted 21" in question
    assert len(question) < 25_000
    for request in (question, asked(worker.model)[-1]):
        assert "-VAT = 19\n+VAT = 77" in request


async def test_the_diff_shows_no_secret_that_no_action_read_and_is_quick_on_a_table(agent, env):
    rows = [f"{n},{n * 7}" for n in range(20_000)]
    files = {".env": "A=hunter1", "config.ini": "password=hunter2\n", "keys": "hunter3", "a.csv": "\n".join(rows)}
    for name, text in files.items():
        (env.workdir / name).write_text(text)
    edits = "import os\nopen('.env', 'w').write('B=1')\nopen('config.ini', 'a').write('x=1')\nos.remove('keys')"
    halve = "rows = open('a.csv').readlines()\nopen('a.csv', 'w').writelines(rows[::2])"
    worker = agent(code(f"{edits}\n{halve}"), "Done.", "Again.", others=lambda request: "No.")
    await worker.run("Go.", check="false", attempts=2).response()
    retry = asked(worker.model)[-1]
    assert all(part in retry for part in ("keys was deleted", "+x=1", "-1,7\n-3,21"))
    assert "hunter" not in retry + asked(worker.model, "critique")[0]


async def test_nothing_to_learn_and_a_bare_error_line_are_no_lessons(agent):
    replies = [
        "NOTHING TO LEARN",
        "There is nothing general to learn here.",
        "`ZeroDivisionError: division by zero`",
        "Nothing.",
    ]
    for reply in replies:
        worker = agent(code("1 / 0"), "No.", others=[reply])
        await worker.run("Go.").response()
        assert "NOTHING TO LEARN" in asked(worker.model, "critique")[0]
    await agent(code("n = 0\n1 / n"), "No.", info=ModelInfo("m", small=True)).run("Go.").response()
    assert not worker.memory.lessons()
    await agent(code("1 / 0"), "No.", others=["Nothing was checked. Test for zero."]).run("Go.").response()
    assert len(worker.memory.lessons()) == 1


def test_very_many_steps_keep_to_the_budget_and_say_what_is_left_out():
    steps = [e.Step(1, f"step_{n} = '{'x' * 900}'", e.ExecutionResult("y" * 900, "ok")) for n in range(500)]
    text = describe_steps(steps, 10_000)
    assert len(text) < 10_500
    assert all(part in text for part in ("step_0 ", "step_499 ", "460 actions left out"))
