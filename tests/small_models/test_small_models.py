import pytest
from support import asked, code, events_of, of_kind, told

from freeact_reflexion import CodeActAgent, Completion, Memory, ModelInfo, ScriptedModel
from freeact_reflexion.events import Replied
from freeact_reflexion.models.prose import ProseModel

SMALL = ModelInfo("small", small=True)
TASK = "What is the total of the amount column in {}?"
TOTAL = "import csv\nrows = list(csv.DictReader(open({!r}){}))\nprint(sum(int(row['amount']) for row in rows))"
WRONG, RIGHT = code(TOTAL.format("march.csv", "")), code(TOTAL.format("march.csv", ", delimiter=';'"))
CALL = code("from total_amount_column import total_amount_column\nprint(total_amount_column('april.csv'))")


@pytest.fixture
async def learnt(agent, env):
    for name in ("march.csv", "april.csv"):
        (env.workdir / name).write_text("item;amount\na;1\nb;2\n")
    worker = agent(WRONG, RIGHT, "3", info=SMALL)
    return worker.model, await worker.run(TASK.format("march.csv"), check="grep 3").response()


async def test_only_a_small_model_sees_the_opening_and_no_session_keeps_it(agent, env):
    small, large = agent("Hello.", info=SMALL), agent("Hello.")
    for worker in (small, large):
        await worker.run("Hi.").response()
    assert [len(worker.model.requests[0].messages) for worker in (small, large)] == [5, 1]
    assert "notes.txt" not in (env.workspace_path / f"sessions/{small.session}.jsonl").read_text()


async def test_its_lesson_is_the_findings_and_its_skill_is_wrapped_with_no_further_call(learnt):
    model, response = learnt
    (lesson,) = response.lessons_written
    assert "first row" not in lesson.text
    assert "sep=';'" in lesson.text
    assert lesson.status == "confirmed"
    assert lesson.fix.startswith("import csv\n")
    assert response.skills_saved == ("total_amount_column",)
    assert {request.purpose for request in model.requests} == {"action"}


async def test_it_is_asked_for_a_critique_where_there_are_no_findings(agent):
    worker = agent(code("1 / 0"), "No.", others=["Do not divide by zero."], info=SMALL)
    assert (await worker.run("Go.").response()).lessons_written[0].text == "Do not divide by zero."


async def test_it_sees_a_skill_alone_and_after_a_failure_the_lessons_alone(learnt, agent):
    worker = agent(CALL, "3", code("print(4)"), "4", info=SMALL)
    await worker.run(TASK.format("april.csv"), check="grep 4").response()
    first, _, second, _ = asked(worker.model)
    assert "saved skill" in first
    assert "Note (lesson" not in first
    assert "saved skill" not in second
    assert "Note (lesson" in second
    assert second.count("The columns of april.csv") == 1


@pytest.mark.parametrize(
    "wrong",
    [
        CALL.replace("total_", "highest_"),
        CALL.replace("'april.csv'", "'april.csv', 'amount'"),
        CALL.replace("print(", "def total_amount_column(path): ...\nprint("),
    ],
    ids=["made up", "miscalled", "redefined"],
)
async def test_a_wrong_call_of_a_skill_is_not_run_and_it_gets_the_code_to_adapt(learnt, agent, wrong):
    worker = agent(wrong, code("print(2)"), "2", info=SMALL)
    events = await events_of(worker.run("What is the highest value of the amount column in april.csv?"))
    assert [step.code for step in events[-1].response.steps] == ["print(2)"]
    assert events[-1].response.attempts == 1
    assert [event.withdrawn for event in of_kind(events, Replied)] == [True, False, False]
    again = asked(worker.model)[1]
    assert "def total_amount_column(" in again
    assert "import total_amount_column" not in again
    assert "highest_" not in again


async def test_what_a_skill_was_taught_is_not_said_again_beside_it(agent, env):
    for name in ("march.csv", "april.csv"):
        (env.workdir / name).write_text("item;amount\na;1\nb;2\n")
    memory, before, after = (
        Memory(env.workspace_path / "memory.db"),
        "The amount column has semicolons.",
        "Halve the amount column.",
    )
    memory.teach(before)
    await agent(RIGHT, "3", info=SMALL).run(TASK.format("march.csv"), check="grep 3").response()
    memory.teach(after)
    worker = agent(CALL.replace("total_", "other_"), code("print(3)"), "3", info=SMALL)
    await worker.run(TASK.format("april.csv")).response()
    to_call, to_write, _ = asked(worker.model)
    assert after in to_call
    assert before not in to_call
    assert before in to_write


async def test_it_is_not_shown_an_untested_lesson_or_one_about_a_file_that_is_not_there(learnt, agent, env):
    await (
        agent(code("{'amount': 1}['amounts']"), "No.", info=SMALL).run("Total the amount column for March.").response()
    )
    assert len(Memory(env.workspace_path / "memory.db").recall("Total the amount column for March again.")) == 2
    worker = agent("No.", info=SMALL, skills=False)
    assert not (await worker.run("Total the amount column for March again.").response()).lessons_used


@pytest.mark.parametrize(
    ("action", "made_up", "advice"),
    [
        ("print(0.1 + 0.2)", "It is 3.", "exactly this output: 0.3"),
        ("total = 7", "It is 10.", "Write code that prints"),
        ("print([1, 2, 4])", "Their mean is 2.5.", "Use only numbers"),
    ],
)
async def test_an_answer_that_no_output_bears_out_is_withdrawn_once(agent, action, made_up, advice):
    worker = agent(code(action), made_up, "It is 99.", info=SMALL)
    assert (await worker.run("Work it out.").response()).text == "It is 99."
    assert advice in told(worker.model.requests[-1])
    assert made_up not in told(worker.model.requests[-1])


@pytest.mark.parametrize(
    "answer",
    [
        "It is 1,234.57.",
        "About 1235 in 2026.",
        "That is 25%.",
        "Done for 2026.",
        "1. It is in UTF-8.",
        "It is 0.00002.",
    ],
)
async def test_a_rounded_answer_stands(agent, answer):
    worker = agent(code("print(1234.567, 0.25, 2e-5)"), answer, info=SMALL)
    assert (await worker.run("Work it out for 2026.").response()).text == answer


async def test_a_number_from_its_head_is_withdrawn_but_one_from_an_earlier_turn_stands(agent):
    worker = agent("It is 40.", code("print(6 * 7)"), "It is 42.", "I said 42.", info=SMALL)
    assert (await worker.run("What is 6 times 7?").response()).text == "It is 42."
    assert asked(worker.model)[1].endswith("Write code that prints the result.")
    assert (await worker.run("What was that?").response()).text == "I said 42."


async def test_one_that_is_to_answer_without_code_is_not_asked_for_any(env):
    model = ProseModel(ScriptedModel(["It is 42."], info=SMALL), "Use no code.")
    assert (await CodeActAgent(model, env.executor).run("What is 6 times 7?").response()).text == "It is 42."


@pytest.mark.parametrize(("size", "shown"), [(3_900, 3_900), (6_000, 1_500)])
async def test_a_long_output_is_cut_short_and_its_code_still_becomes_a_skill(agent, env, size, shown):
    (env.workdir / "notes.txt").write_text("a" * size)
    worker = agent(
        code("with open('notes.txt') as file:\n    text = file.read()\nprint(text.upper())"), "Done.", info=SMALL
    )
    response = await worker.run("Show notes.txt in capitals.", check="true").response()
    output = response.steps[0].result.text
    assert shown - 40 < len(output) <= shown
    assert output in asked(worker.model)[-1]
    assert response.skills_saved


async def test_advice_that_the_failed_code_already_follows_makes_no_lesson(agent, env):
    (env.workdir / "march.csv").write_text("item;amount\na;1\nb;2\n")
    reads = [
        code(f"import pandas as pd\npd.read_csv('march.csv'{how})[{n}]") for n, how in ((1, ""), ('"x"', ', sep=";"'))
    ]
    (unheeded,) = (await agent(*reads, "No.", info=SMALL).run("Read it.").response()).lessons_written
    assert "sep=';'" in unheeded.text


async def test_with_a_table_it_is_shown_exchanges_about_one_and_must_read_the_file_before_it_answers(agent, env):
    (env.workdir / "towns.csv").write_text("town,people\nHull,3\nYork,2\nLeeds,8\n")
    largest = code("import pandas as pd\nprint(pd.read_csv('towns.csv').set_index('town').people.idxmax())")
    worker = agent("Hull is the largest.", largest, "Leeds is.", info=SMALL)
    assert (await worker.run("Which is the largest in towns.csv?").response()).text == "Leeds is."
    first, second, _ = asked(worker.model)
    assert "shops.csv" in first
    assert "notes.txt" not in first
    assert second.endswith("Write code that reads it and prints the result.")
    assert "Hull is the largest." not in second


async def test_a_reply_that_runs_on_is_sampled_again_with_no_trace_of_it(env):
    class RunsOn(ScriptedModel):
        async def stream(self, request):
            async for event in super().stream(request):
                yield Completion("length") if isinstance(event, Completion) and len(self.requests) == 1 else event

    model = RunsOn(["and on and on", "Hello."], info=SMALL)
    assert (await CodeActAgent(model, env.executor).run("Hi.").response()).text == "Hello."
    assert [request.resample for request in model.requests] == [False, True]
    assert "and on" not in told(model.requests[1])


@pytest.mark.parametrize("rows", ["df[df.a > 1]", "df.a[df.a > 1]"])
async def test_an_answer_from_no_rows_is_doubted_once(agent, rows):
    select = code(f"import pandas as pd\ndf = pd.DataFrame({{'a': [1]}})\nprint({rows})")
    worker = agent(select, "There is none.", "There really is none.", info=SMALL)
    assert (await worker.run("Which is large?").response()).text == "There really is none."
    assert "selected no row" in asked(worker.model)[-1]


async def test_a_rule_that_a_skill_follows_is_left_out_beside_its_call_and_comes_back_with_its_code(agent, env):
    for name in ("march.csv", "april.csv"):
        (env.workdir / name).write_text("item;amount\na;1\nb;2\n")
    memory, before, after = Memory(env.workspace_path / "memory.db"), "Semicolons part the cells.", "Answer in euros."
    memory.teach(before, always=True)
    await agent(RIGHT, "3", info=SMALL).run(TASK.format("march.csv"), check="grep 3").response()
    memory.teach(after, always=True)
    worker = agent(code("print('not run')"), code("print(3)"), "3", info=SMALL)
    response = await worker.run(TASK.format("april.csv")).response()
    to_call, to_write, _ = asked(worker.model)
    assert (before in to_call, after in to_call, "notes.txt" in to_call) == (False, True, False)
    assert (before in to_write, after in to_write, "def total_amount_column(" in to_write) == (True, True, True)
    assert [step.code for step in response.steps] == ["print(3)"]
    capable = agent("No.")
    await capable.run(TASK.format("april.csv")).response()
    assert before in asked(capable.model)[0]
