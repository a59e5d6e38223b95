"""`run_sync` in a script, in a thread and in a real Jupyter kernel."""

import asyncio
import subprocess
import sys
import threading

import nbformat
import pytest
from nbclient import NotebookClient
from support import code

from freeact_reflexion import InputError, events, execution_environment

SET_UP = """
import contextlib, contextvars, os, signal
from freeact_reflexion import CodeActAgent, ScriptedModel, execution_environment

who = contextvars.ContextVar("who")

def whoami() -> str:
    return who.get()

def press_ctrl_c() -> None:
    os.kill(os.getpid(), signal.SIGINT)

def opening():
    return execution_environment(sandbox=KIND, tools=[whoami, press_ctrl_c])

def work(env):
    actions = ["x = n * 7; print(whoami())", "press_ctrl_c(); __import__('time').sleep(600)", "print(x)"]
    first, slow, last = (f"~~~python\\n{action}\\n~~~" for action in actions)
    agent = CodeActAgent(ScriptedModel([first, "Done.", slow, last, "Done."]), env.executor)
    who.set("ann")
    print(agent.run_sync("Go.", inputs={"n": 6}).steps[0].result.text, env.wait(env.executor.get("x")))
    try:
        agent.run_sync("Wait.")
    except KeyboardInterrupt:
        print("stopped", agent.run_sync("Again.").steps[0].result.text)
"""
PRINTED = "ann 42\nstopped 42\n"


def test_a_plain_script_opens_an_environment_and_ctrl_c_stops_its_turn(kind):
    script = f"KIND = {kind!r}\n{SET_UP}\nwith opening() as env:\n    work(env)"
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (ran.stdout, ran.stderr, ran.returncode) == (PRINTED, "", 0)


def test_in_a_notebook_whichever_way_the_environment_was_opened(kind):
    cells = {
        f"KIND = {kind!r}\n{SET_UP}": "",
        "with opening() as env:\n    work(env)": PRINTED,
        "exits = contextlib.AsyncExitStack()\nenv = await exits.enter_async_context(opening())": "",
        "work(env)": PRINTED,
        "print(await env.executor.get('x'))\nawait exits.aclose()": "42\n",
        "async with opening() as env:\n    work(env)": PRINTED,
    }
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, timeout=60).execute()
    assert ["".join(output.text for output in cell.outputs) for cell in notebook.cells] == list(cells.values())


async def test_a_thread_can_use_an_environment_of_the_main_loop(agent):
    assert (await asyncio.to_thread(agent(code("1"), "Done.").run_sync, "Go.")).text == "Done."
    with pytest.raises(InputError, match="has no events"):
        agent(approve="event").run_sync("Go.")


def test_mistakes_raise_and_do_not_hang(kind):
    with pytest.raises(InputError, match="does not exist"), execution_environment(workdir="absent"):
        pass
    with execution_environment(sandbox=kind) as env, pytest.raises(InputError, match=r"env\.wait"):
        asyncio.run(env.executor.execute("1"))


async def test_an_environment_can_decorate_a_function(kind, here):
    @execution_environment(sandbox=kind)
    async def inside(name):
        return (here / name).is_dir()

    assert [await inside("workspace"), await inside("absent")] == [True, False]


async def test_another_thread_can_cancel_a_turn(agent):
    turn = agent(code("import time; print('asleep', flush=True); time.sleep(600)")).run("Wait.")
    async for event in turn.stream():
        if isinstance(event, events.OutputChunk) and "asleep" in event.text:
            threading.Timer(0.05, turn.cancel).start()
    assert (await turn.response()).reason == events.INTERRUPTED
