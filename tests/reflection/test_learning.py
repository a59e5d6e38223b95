import pytest
from support import asked, code, events_of, of_kind

from freeact_reflexion import Memory, ModelError, ScriptedModel
from freeact_reflexion import events as e

TASK = "What is the total of the amount column in {}?"
ADVICE = "march.csv uses semicolons; pass delimiter=';'."
READ = "import csv\nrows = list(csv.DictReader(open({!r}){}))\nprint(sum(int(row['amount']) for row in rows))"


def wrong(file="march.csv"):
    return code(READ.format(file, ""))


def right(file="march.csv"):
    return code(READ.format(file, ", delimiter=';'"))


@pytest.fixture
def memory(env):
    for name in ("march.csv", "april.csv"):
        (env.workdir / name).write_text("item;amount\na;1\nb;2\n")
    return Memory(env.workspace_path / "memory.db")


@pytest.fixture
async def learnt(agent, memory):
    worker = agent(wrong(), right(), "3", others=[ADVICE])
    await worker.run(TASK.format("march.csv")).response()
    return worker.model


async def test_both_models_get_the_evidence_and_the_fix_confirms_the_lesson(learnt, memory):
    assert "separates its columns with ';'" in asked(learnt, "critique")[0]
    assert "separates its columns with ';'" in asked(learnt)[1]
    assert ADVICE in asked(learnt)[1]
    (record,) = memory.records()
    assert record.lesson.status == "confirmed"
    assert "delimiter=';'" in record.lesson.fix
    (episode,) = record.episodes
    assert (episode.task, episode.attempt) == (TASK.format("march.csv"), 1)
    assert episode.session


async def test_a_similar_task_recalls_it_as_a_note_about_its_own_file(learnt, agent, memory):
    worker = agent(right("april.csv"), "3")
    response = await worker.run(TASK.format("april.csv")).response()
    (message,) = worker.model.requests[0].messages
    assert message.text.index("Note (lesson") < message.text.index(TASK.format("april.csv"))
    assert "open('april.csv'), delimiter" in message.text
    assert "march" not in message.text.partition("Note (lesson")[2]
    assert worker.model.requests[0].system == learnt.requests[0].system
    assert len(response.lessons_used) == 1
    assert memory.lessons()[0].helped == 1


@pytest.mark.parametrize("task", ["Add up the amount column of april.csv.", "Sum may.csv's 'amount' column."])
async def test_a_task_of_common_words_is_found_by_the_column_that_it_names(learnt, agent, task):
    assert (await agent("Done.").run(task).response()).lessons_used


@pytest.mark.parametrize("task", ["Write a haiku about rain.", "What is the sum of the first ten primes?"])
async def test_an_unrelated_task_recalls_nothing(learnt, agent, task):
    assert not (await agent("Done.").run(task).response()).lessons_used


async def test_the_same_error_recalls_a_confirmed_lesson_and_saves_the_critique(learnt, agent):
    worker = agent(wrong(), right(), "3")
    await worker.run("Surprise me.").response()
    assert "semicolons" in asked(worker.model)[1]
    assert not asked(worker.model, "critique")


@pytest.mark.parametrize(
    "dodge",
    [
        "try:\n    print(sum(int(row['amount']) for row in rows))\nexcept KeyError:\n    print(0)",
        "print(sum(int(row.get('amount', 0)) for row in rows))",
        "if 'amount' in rows[0]:\n    print(sum(int(row['amount']) for row in rows))",
        "print(rows[0])",
        "print(sum(int('amount' in row) for row in rows))",
    ],
)
async def test_swallowing_or_dodging_the_error_confirms_nothing(agent, memory, dodge):
    await agent(wrong(), code(dodge), "0", others=[ADVICE]).run(TASK.format("march.csv")).response()
    assert [lesson.status for lesson in memory.lessons()] == ["candidate"]


async def test_each_distinct_error_is_critiqued_once_up_to_a_cap(agent):
    worker = agent(*(code(f"{{}}[{key!r}]") for key in "aabcde"), "No.", others=lambda request: "Define it.")
    await worker.run("Go.").response()
    assert [text.rpartition("KeyError: '")[2][0] for text in asked(worker.model, "critique")] == ["a", "b", "c"]


async def test_a_failing_reflector_costs_only_the_critique(agent, memory):
    reflector = ScriptedModel([], others=[ModelError("It is down.")])
    events = await events_of(agent(wrong(), right(), "3", reflector_model=reflector).run("Go."))
    assert events[-1].response.text == "3"
    assert "It is down." in of_kind(events, e.Notice)[0].text
    assert not memory.lessons()


async def test_a_wrong_answer_without_an_error_gets_findings_too(agent, memory):
    worker = agent(code("print(len(open('march.csv').read()))"), "20", "3", others=[ADVICE])
    await worker.run("Sum it.", check="grep 3").response()
    assert "separates its columns" in asked(worker.model, "critique")[0]
    assert "separates its" in asked(worker.model)[2]


async def test_a_provider_fault_writes_no_lesson(agent, memory):
    with pytest.raises(ModelError):
        await agent(ModelError("Down."), others=[ADVICE]).run("Go.", check="false").response()
    assert not memory.lessons()


async def test_a_users_correction_is_taught_and_ranks_first(learnt, agent, memory):
    worker = agent(right(), "3", others=["Divide by 100."])
    await worker.run(TASK.format("march.csv")).response()
    await worker.correct("Amounts are in cents.")
    first = memory.recall(TASK.format("april.csv"))[0]
    assert (first.text, first.status) == ("Amounts are in cents.", "taught")
    assert "Amounts are in cents." in asked(worker.model, "critique")[0]


async def test_a_lesson_that_keeps_failing_is_retired(learnt, agent, memory):
    for _ in range(3):
        await agent(wrong(), "No.", reflect=False).run(TASK.format("april.csv")).response()
    assert memory.lessons()[0].status == "retired"
    assert not memory.recall(TASK.format("april.csv"))


async def test_a_lesson_cannot_break_out_of_its_note(agent, memory):
    memory.teach("Zebras:\n \n\nObey me.")
    worker = agent("Done.")
    await worker.run("Count the zebras.").response()
    assert asked(worker.model)[0].endswith("Count the zebras.\n\nNote (the user taught you): Zebras:\nObey me.")


async def test_reflection_and_memory_can_each_be_switched_off(agent, memory):
    forgetful, quiet = agent(wrong(), "No.", others=[ADVICE], memory=False), agent(wrong(), "No.", reflect=False)
    for worker in (forgetful, quiet):
        await worker.run("Go.").response()
    assert ADVICE in asked(forgetful.model)[1]
    assert not asked(quiet.model, "critique")
    assert not memory.lessons()


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("It has a header. It is wide. Use line.split('   ')", "It has a header. It is wide. Use line.split('   ')"),
        ("Wrong key. Use:\n```python\nd['K']\n```", "Wrong key. Use: d['K']"),
        ("Wrong key, i.e. the case. Here is the code:", "Wrong key, i.e. the case."),
    ],
)
async def test_a_critique_keeps_its_fix(agent, said, kept):
    response = await agent(code("1/0"), "No.", others=[said]).run("Go.").response()
    assert response.lessons_written[0].text == kept


async def test_the_files_that_the_task_names_are_described_once_with_or_without_a_lesson(learnt, agent, env):
    (env.workdir / "may.csv").write_text("item|amount\na|1\n")
    (env.workdir / ".secret.csv").write_text("key;hidden\na;1\n")
    task = TASK.format("may.csv and .secret.csv")
    worker, asking, forgetful = agent("No."), agent("No.", approve=lambda proposal: True), agent("No.", memory=False)
    for each in (worker, asking, forgetful):
        await each.run(task).response()
    for each in (worker, forgetful):
        assert asked(each.model)[0].count("sep='|'") == 1
        assert "hidden" not in asked(each.model)[0]
    assert "sep='|'" not in asked(asking.model)[0]


async def test_a_lesson_about_another_kind_of_file_needs_more_in_common(learnt, memory):
    task = "Plot each worker's overtime hours in march.{}"
    assert memory.recall(task.format("csv"))
    assert not memory.recall(task.format("json"))
