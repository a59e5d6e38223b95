"""`turn.send`, and typing during a turn of the chat."""

import asyncio
import contextlib
import json
import termios
import threading

import pytest
from support import PROGRAM, asked, code, events_of, of_kind, wait_until
from support.provider import KEY, Say
from support.terminal import Terminal

from freeact_reflexion import CodeActAgent, Hooks, InputError, Judge, ModelError, ModelInfo, Verdict, events, load_model
from freeact_reflexion.sessions.log import SessionLog


class Sends(Hooks):
    """Sends each text while the reply of that number is on its way."""

    def __init__(self, texts):
        self.texts, self.replies = texts, 0

    async def after_reply(self, ctx, reply, steps):
        self.replies += 1
        if text := self.texts.get(self.replies):
            await asyncio.to_thread(self.turn.send, text)


async def test_strict_providers_take_a_message_after_a_result_and_after_an_answer(env, provider):
    for name, url in [("anthropic/test", ""), ("openai/test", "/v1"), ("gemini/test", ""), ("openai/mistral", "/v1")]:
        provider.play(Say(code="6 * 7"), "It is 42.", "Forty-two.")
        sends = Sends({1: "Be brief.", 2: "In words."})
        model = load_model(name, base_url=provider.url + url, api_key=KEY, actions="tool")
        sends.turn = CodeActAgent(model, env.executor, hooks=[sends]).run("Multiply.")
        assert (await sends.turn.response()).text == "Forty-two."
        bodies = list(map(json.dumps, provider.actions[-3:]))
        assert [("Be brief." in body, "In words." in body) for body in bodies] == [(0, 0), (1, 0), (1, 1)]
        assert "turn ended" not in bodies[1]
        with pytest.raises(InputError, match="has ended"):
            sends.turn.send("Too late.")


async def test_a_message_is_the_users_word_and_outlasts_a_reset_and_compaction(agent, env):
    rule = "Always leave out refunds"
    noise = [code(f"print({n}, 'x' * 3000)  # {'y' * 2000}") for n in range(6)]
    sends, info = Sends({1: f"{rule}."}), ModelInfo("scripted", context_window=6000)
    replies = [code("1"), "Wrong.", *noise, code(f"remember({rule!r})"), "Right."]
    judgements = iter(["Verdict: fail", "Verdict: pass"])

    def others(request):
        return next(judgements) if request.purpose == "judge" else "A summary."

    helper = agent(*replies, others=others, info=info, hooks=[sends], reflect=False)
    sends.turn = helper.run("Total.", check=Judge())
    sends.turn.send("In euros.")
    happened = await events_of(sends.turn)
    assert any(event.summarised for event in of_kind(happened, events.Compacted))
    assert all("In euros." in request for request in asked(helper.model))
    assert all(f"{rule}." in request for request in asked(helper.model)[1:] + asked(helper.model, "judge"))
    assert of_kind(happened, events.RuleKept)[0].rule.text == rule
    logged = of_kind(SessionLog(env.executor.workspace, helper.session).read(), events.Steered)
    assert logged == of_kind(happened, events.Steered) == [events.Steered("In euros."), events.Steered(f"{rule}.")]


async def test_no_message_is_lost_to_a_check_a_better_attempt_or_a_fault(agent):
    def check(attempt):
        if attempt.answer == "One.":
            turn.send("Say two.")
        return True

    turn = agent("One.", "Two.").run("Count.", check=check)
    assert (await turn.response()).text == "Two."

    def prefer_the_first(attempt):
        return Verdict("verified", score=1 / attempt.number)

    sends = Sends({2: "Say three."})
    helper = agent("One.", "Two.", "Three.", hooks=[sends], reflect=False)
    sends.turn = helper.run("Count.", check=prefer_the_first, strategy="best-of", attempts=2)
    assert (await sends.turn.response()).text == "Three."

    def fail_once(request):
        if len(helper.model.requests) > 1:
            return "Done."
        turn.send("Unread.")
        return ModelError("Down.")

    helper, happened = agent(fail_once), []
    with pytest.raises(ModelError):
        async for event in (turn := helper.run("Go.")).stream():
            happened.append(event)
    assert "before the model had read" in of_kind(happened, events.Notice)[0].text
    await helper.run("Go on.").response()
    assert "Unread." in asked(helper.model)[-1]
    for text in (" ", None, "x" * 100_001):
        with pytest.raises(InputError):
            helper.run("Go.").send(text)


def test_in_the_chat_a_typed_line_steers_commands_wait_and_questions_get_their_answers(provider, kind):
    go_on, replies = threading.Event(), iter([code("print(6 * 7)"), "First.", "Second."])
    flags = provider.play(lambda body: go_on.wait(30) and next(replies))
    terminal = Terminal([*PROGRAM, *flags, "--sandbox", kind, "--approve"])
    with contextlib.closing(terminal.process):
        terminal.at_prompt()
        terminal.process.send("Go.\r")
        wait_until(lambda: provider.actions)
        terminal.process.send("Use éuros oops\x17x\x7f")
        terminal.sees("> Use éuros _")
        terminal.process.send("\x1b[200~one\r/two\x1b[201~\r/cost\rNext task.\rhalf")
        terminal.sees("After this turn: Next task.")
        go_on.set()
        terminal.sees("Run this?")
        terminal.process.send("y\r")
        terminal.sees("Second.")
        said = [body["messages"][-1]["content"] for body in provider.actions]
        assert said[1].endswith("\nUse éuros one\n/two")
        assert said[2] == "Next task."
        assert "/cost" not in json.dumps(provider.actions)
        assert "│ 42" in terminal.text
        assert terminal.text.index("First.") < terminal.text.index("This session:") < terminal.text.index("Second.")
        terminal.sees("unverified", 2)
        terminal.sees("> half\n")
        terminal.process.send("\x15")
        terminal.at_prompt()
        terminal.process.sendeof()
        terminal.sees("To go on later")
        modes = termios.tcgetattr(terminal.process.child_fd)[3]
        assert modes & termios.ECHO
        assert modes & termios.ICANON
