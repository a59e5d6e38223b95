"""The exact requests and events of scripted turns, which a change to the code's structure must not alter.

Added fields and added kinds of event are ignored. FREEACT_TESTS_UPDATE=1 records the files again, for a
change that is meant to alter what a model is told.
"""

import dataclasses
import json
import os
import re
from pathlib import Path

import pytest
from support import code

from freeact_reflexion import Action, CodeActAgent, Completion, Decision, ModelInfo, Price, ScriptedModel
from freeact_reflexion.common.notes import Note
from freeact_reflexion.events import TextChunk
from freeact_reflexion.surroundings import hook as surroundings

GOLDEN = Path(__file__).with_name("golden")
UPDATE = os.environ.get("FREEACT_TESTS_UPDATE")
TASK = "What is the total of the amount column in {}.csv?"
READ = "import pandas as pd\ndf = pd.read_csv('{}.csv'{})\nprint(df['amount'].sum())"
WRONG, RIGHT = code(READ.format("march", "")), code(READ.format("march", ", sep=';'"))
FUNCTION = code(
    'import pandas as pd\ndef total(path):\n    """Total the amount column."""\n'
    "    return pd.read_csv(path, sep=';')['amount'].sum()\nprint(total('march.csv'))"
)
CRITIQUE = "The file uses semicolons. Pass sep=';'."


class ToolModel(ScriptedModel):
    """Sends each code block of its script as a tool call."""

    async def stream(self, request):
        async for item in super().stream(request):
            if isinstance(item, TextChunk) and (block := re.fullmatch(r"```python\n(.*)\n```", item.text, re.S)):
                yield Completion(actions=(Action("call_0123456789abcdef", block[1]),))
                return
            yield item


class Recorder:
    def __init__(self, env):
        self.env, self.models, self.events = env, [], []

    def agent(self, *replies, others=lambda request: CRITIQUE, info=None, **options):
        info = ModelInfo("scripted", price=Price(0, 0), surroundings=True, **info or {})
        self.models.append((ToolModel if info.actions == "tool" else ScriptedModel)(replies, others=others, info=info))
        return CodeActAgent(self.models[-1], self.env.executor, **options)

    async def turn(self, agent, task, **options):
        self.events += [event async for event in agent.run(task, **options).stream()]

    def as_data(self):
        requests = [request for model in self.models for request in model.requests]
        data = {
            "requests": requests,
            "events": [{"type": type(e).__name__, **dataclasses.asdict(e)} for e in self.events],
        }
        text = json.dumps(data, default=lambda x: dataclasses.asdict(x) if dataclasses.is_dataclass(x) else str(x))
        text = text.replace(str(self.env.workspace_path), "WORKSPACE")
        text = re.sub(r"\d{8}-\d{6}-[0-9a-f]{6}|(?<=call_)[0-9a-f]{16}|\w{8}(?=\.(png|log))", "ID", text)
        text = re.sub(r"Today is [^)]*\)|Python 3\.\d+, with .*?\d\.(?= )", "VARIES", text)
        # A token count is estimated from the request's length, which the length of the workspace's path changes.
        data = json.loads(re.sub(r'"input_tokens": \d+', '"input_tokens": 0', text))
        return {**data, "events": list(joined_output(data["events"]))}


def joined_output(events):
    """How output is split into chunks depends on timing."""
    text = ""
    for event in events:
        if event["type"] == "OutputChunk":
            text += event["text"]
            continue
        if text:
            yield {"type": "OutputChunk", "text": text}
        text = ""
        yield event


async def fenced_actions(r):
    agent = r.agent(
        "I will look.\n" + code("x = 6 * 7\nx") + "\n" + code("2"), "42", "", "[1", "[1]", system_extension="Be brief."
    )
    await r.turn(agent, "Multiply.")
    await r.turn(agent, "List it.", output_type=list[int], skill_sources="def helper(): ...")


async def tool_actions(r):
    plot = code("import matplotlib.pyplot as plt\nplt.plot([1]); plt.show()\nopen('out', 'w').close()")
    await r.turn(r.agent(WRONG, RIGHT, plot, "It is 3.", info={"actions": "tool"}, skills=False), TASK.format("march"))


async def lessons(r):
    first = r.agent(WRONG, RIGHT, "It is 3.", skills=False)
    await r.turn(first, TASK.format("march"))
    first.memory.teach("Amounts in the amount column are totalled in euros.")
    second = r.agent(code(READ.format("april", "")), code(READ.format("april", ", sep=';'")), "It is 9.", skills=False)
    await r.turn(second, TASK.format("april"))


async def skills(r):
    await r.turn(r.agent(FUNCTION, "It is 3."), TASK.format("march"), check="grep -q 3")
    use = code("from total import total\nprint(total('april.csv'))")
    for actions in ("fenced", "tool"):
        agent = r.agent(
            code("from total import total\ntotal('absent.csv')"), use, "It is 9.", "9", info={"actions": actions}
        )
        for _ in range(2):
            await r.turn(agent, TASK.format("april"))


async def retry(r):
    guess = code("open('junk', 'w').close(); print(open('march.csv').read())")
    agent = r.agent(guess, "It is 2.", WRONG, "It is 1.", RIGHT, "It is 3.")
    await r.turn(agent, TASK.format("march"), check="grep -q 3 || { echo wrong; false; }")


async def best_of(r):
    verdicts = [f"VERDICT: PASS\nSCORE: {score}" for score in (5, 9, 7)]
    agent = r.agent(*(reply for n in "abc" for reply in (code(f"open('{n}', 'w').close()"), n)), others=verdicts)
    await r.turn(agent, "Pick a letter.", strategy="best-of")
    r.events += [await agent.undo(), await agent.redo()]


async def small_model(r):
    small = {"small": True}
    long = code("print('row\\n' * 1500)")
    await r.turn(
        r.agent("It is 7.", WRONG, long, RIGHT, "It is 30.", "It is 3.", info=small),
        TASK.format("march"),
        check="grep -q 3",
    )
    made_up = code("from highest_amount import highest_amount\nprint(highest_amount('april.csv'))")
    agent = r.agent(
        made_up, code(READ.format("april", ", sep=';'")), "It is 9.", code("print(9)"), "9 it is.", info=small
    )
    await r.turn(agent, TASK.format("april"), check="grep -q ^9")


async def compaction(r):
    filler = [code(f"print({n}, 'y' * 500)  # {'z' * 400}") for n in range(7)]
    agent = r.agent(
        WRONG, *filler, "Done.", others=lambda request: f"A {request.purpose}.", info={"context_window": 2000}
    )
    await r.turn(agent, TASK.format("march"))


async def approval(r):
    decisions = iter([Decision(False, reason="Not now."), Decision(True, "print(price('pen'))"), True, True, False])
    agent = r.agent(code("1"), code("2"), code("price('ink')"), "Done.", approve=lambda proposal: next(decisions))
    await r.turn(agent, "Price a pen.")


async def users_verdicts(r):
    agent = r.agent(WRONG, FUNCTION, "It is 3.", code(READ.format("april", ", sep=';'")), "It is 9.")
    await r.turn(agent, TASK.format("march"))
    r.events += await agent.correct("Leave out the first row.")
    await r.turn(agent, TASK.format("april"))
    r.events += await agent.accept()


async def limits(r):
    await r.turn(r.agent(*[code("1 / 0")] * 3), "Divide.")
    await r.turn(r.agent(code("1"), code("2")), "Count.", max_steps=1)
    await r.turn(r.agent(code("1"), code("2")), "Count.", max_total_tokens=1)


def price(item: str) -> int:
    """Look up a price."""
    return len(item)


def as_far_as(recorded, actual):
    """`actual`, less the fields that `recorded` does not have."""
    if isinstance(recorded, dict) and isinstance(actual, dict):
        return {key: as_far_as(recorded[key], value) for key, value in actual.items() if key in recorded}
    if isinstance(recorded, list) and isinstance(actual, list):
        return [*map(as_far_as, recorded, actual), *actual[len(recorded) :]]
    return actual


TURNS = [
    fenced_actions,
    tool_actions,
    lessons,
    skills,
    retry,
    best_of,
    small_model,
    compaction,
    approval,
    users_verdicts,
    limits,
]
RECORDED_KINDS = set(re.findall(r'"type": "(\w+)"', "".join(p.read_text() for p in GOLDEN.glob("*.json"))))


@pytest.mark.parametrize("play", TURNS)
async def test_requests_and_events_are_as_recorded(start, files, play, monkeypatch):
    # Sizes are recorded, and the names of weekdays and time zones differ in length.
    today = Note(surroundings.DATE, "Today is Tuesday, 2026-12-29, in the time zone UTC (UTC+00:00).")
    monkeypatch.setattr(surroundings, "_date", lambda: today)
    (files / "march.csv").write_text("item;amount\na;1\nb;2\n")
    (files / "april.csv").write_text("item;amount\na;4\nb;5\n")
    recorder = Recorder(await start(tools=[price] if play is approval else []))
    await play(recorder)
    actual, golden = recorder.as_data(), GOLDEN / f"{play.__name__}.json"
    for request in actual["requests"]:
        for message in request["messages"]:
            message.pop("notes", None)  # They repeat a part of the text.
    actual = json.loads(re.sub(r'"time": "[^"]*"', '"time": ""', json.dumps(actual)))  # When a lesson was stored.
    if UPDATE:
        lines = {key: ",\n".join(map(json.dumps, items)) for key, items in actual.items()}
        golden.write_text("{" + ",\n".join(f'"{key}": [\n{text}\n]' for key, text in lines.items()) + "}\n")
    else:
        actual["events"] = [event for event in actual["events"] if event["type"] in RECORDED_KINDS]
    recorded = json.loads(golden.read_text())
    assert as_far_as(recorded, actual) == recorded
