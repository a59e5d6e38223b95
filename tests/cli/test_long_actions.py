"""An action that passes its time limit, or is interrupted."""

import json

import pytest
from support import PROGRAM, asked, cancel_at, code
from support.terminal import Terminal

from freeact_reflexion import InputError
from freeact_reflexion.events import OutputChunk

QUESTION = "Let it go on?"


def waiting_for(name):
    return code(f"import os, time\nwhile not os.path.exists('{name}'): time.sleep(0.02)\nprint('saw', '{name}')")


def test_the_chat_asks_whether_a_long_action_may_go_on(playing, provider, files):
    replies = [waiting_for("a"), "First.", waiting_for("b"), "Second.", waiting_for("c"), "Third.", waiting_for("d")]
    terminal = Terminal([*PROGRAM, *playing(*replies, "Fourth."), "--step-timeout", "0.3", "--no-reflect"])
    try:
        terminal.say("Wait, with a yes.", QUESTION)
        terminal.process.send("y\r")
        terminal.sees("n(o): y")
        (files / "a").touch()
        terminal.sees("First.")
        assert "saw a" in json.dumps(provider.actions[-1])

        terminal.say("Wait, with no answer.", QUESTION)
        (files / "b").touch()
        terminal.sees("Second.")
        assert "saw b" in json.dumps(provider.actions[-1])

        terminal.say("Wait, with a no.", QUESTION)
        terminal.process.send("n\r")
        terminal.sees("Third.")
        assert "Timed out" in json.dumps(provider.actions[-1])

        terminal.say("Wait, with Ctrl-C.", QUESTION)
        terminal.process.sendintr()
        terminal.say("And now?", "Fourth.")
        assert "The user interrupted this action. Variables are kept." in json.dumps(provider.actions[-1])
    finally:
        terminal.process.close(force=True)


async def test_an_interrupted_action_is_a_step_with_its_output(backend, agent):
    worker = agent(code("import time; x = 1; print('so far')\ntime.sleep(60)"), code("x"), "Done.")
    (step,) = (await cancel_at(worker.run("Go."), OutputChunk)).steps
    assert step.result.output == "so far"
    assert step.result.failure.summary == "The user interrupted this action"
    assert (await worker.run("Go on.").response()).steps[0].result.text == "1"
    assert step.result.text in asked(worker.model)[1]


async def test_on_timeout_has_to_be_a_coroutine_function(agent):
    with pytest.raises(InputError, match="async def"):
        agent().run("Go.", on_timeout=True)
