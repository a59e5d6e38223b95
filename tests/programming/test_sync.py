import asyncio
import gc
import gzip
import json
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import psutil
import pytest
from support import code, wait_until
from support.provider import KEY

from freeact_reflexion import InputError, Memory, programming
from freeact_reflexion.programming.datasets import HUMANEVAL
from freeact_reflexion.programming.sync import (
    InternalTestingEnv,
    MockLLM,
    OpenAIChatLLM,
    PythonReflexionAgent,
    PythonTestingEnv,
)

# The calls, arguments and order of the first example in reflexion-framework's README. Only the import is ours.
FIRST_EXAMPLE = """
from freeact_reflexion.programming.sync import (
    HumanEvalDataset, InternalTestingEnv, OpenAIChatLLM, PythonReflexionAgent, PythonTestingEnv
)

LANG = "python"
dataset = HumanEvalDataset(language=LANG)
task_id, signature, docstring, tests = dataset[0]
llm = OpenAIChatLLM(model_name="gpt-4", temperature=0)
local_env = PythonTestingEnv(timeout=10)
agent = PythonReflexionAgent(
    function_signature=signature,
    docstring=docstring,
    testing_env=InternalTestingEnv(
        function_signature=signature, docstring=docstring, language=LANG, local_env=local_env, llm=llm
    ),
    llm=llm,
)
for _ in range(3):
    reward, message = agent.step()
rewards, messages = local_env.step(program=agent.implementation, tests=tests)
"""
SIGNATURE = "def double(n: int) -> int:"
DOCSTRING = "Double it.\n>>> double(2)\n4\n>>> double(3)\n6"
WRONG, RIGHT = (code(f"def double(n):\n    return {expression}") for expression in ("n + 2", "n * 2"))
CRITIQUE = "Multiply by two, since adding two is right only for 2."

# It names a process in its sandbox, and then waits on a test. After Ctrl-C it uses the sandbox again.
WAITING = """
import sys
from freeact_reflexion.programming.sync import PythonTestingEnv
env = PythonTestingEnv(timeout=99, sandbox=sys.argv[1])
print(env.step("", ["pass"])[0], flush=True)
try:
    env.step("import subprocess", [f"subprocess.run(['sleep', '{sys.argv[2]}'])"])
except KeyboardInterrupt:
    print(env.step("", ["pass"])[0], flush=True)
    raise
"""


@pytest.fixture
def mirror(here, monkeypatch):
    """Stands in for the server that HumanEval is downloaded from."""
    prompt = f'{SIGNATURE}\n    """{DOCSTRING}\n    """\n'
    row = {
        "task_id": "HumanEval/0",
        "prompt": prompt,
        "entry_point": "double",
        "test": "def check(f): assert f(5) == 10",
    }
    (path := here / "mirror" / HUMANEVAL["python"].split("/", 3)[3]).parent.mkdir(parents=True)
    path.write_bytes(gzip.compress(json.dumps(row).encode()))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=here / "mirror")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("FREEACT_DATA_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("XDG_CACHE_HOME", str(here / "cache"))
        yield
        server.shutdown()


def test_reflexion_frameworks_first_example_runs(mirror, provider, kind, here, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")
    (here / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(here / "tmp"))
    replies, bodies = [WRONG, CRITIQUE, RIGHT], []
    provider.answer = lambda body: bodies.append(body) or replies.pop(0)
    program = f"{FIRST_EXAMPLE}print(task_id, reward, rewards, len(agent.drafts))"
    done = subprocess.run([sys.executable, "-X", "dev", "-c", program], capture_output=True, text=True)
    assert done.stdout == "HumanEval/0 True (True,) 2\n", done.stderr
    assert "Traceback" not in done.stderr
    assert "ResourceWarning" not in done.stderr
    assert (bodies[0]["model"], bodies[0]["temperature"]) == ("gpt-4", 0)
    assert CRITIQUE in json.dumps(bodies[2])
    assert not list((here / "tmp").iterdir())


def sandbox_processes(process):
    return [child for child in process.children() if "launcher.py" in " ".join(child.cmdline())]


async def test_it_works_in_a_running_loop_and_in_threads_and_ends_when_nothing_refers_to_it(native, here):
    before = sandbox_processes(psutil.Process())
    env, llm = PythonTestingEnv(sandbox=native), MockLLM([WRONG, CRITIQUE, RIGHT])
    visible = InternalTestingEnv(SIGNATURE, DOCSTRING, "python", env, llm)
    agent = PythonReflexionAgent(SIGNATURE, DOCSTRING, visible, llm, memory=Memory(here / "lessons.db"))
    assert sandbox_processes(psutil.Process()) == before

    assert agent.solve(2)[0]
    assert [draft.rewards for draft in agent.drafts] == [(True, False), (True, True)]
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(visible.step, [agent.implementation, "def double(n): return 4"]))
    assert [rewards for rewards, _ in results] == [(True, True), (True, False)]

    env.close()
    assert sandbox_processes(psutil.Process()) == before
    with pytest.raises(InputError, match="no tests"):
        env.step("", [])
    (started,) = set(sandbox_processes(psutil.Process())) - set(before)
    del env, visible, agent
    gc.collect()
    await asyncio.to_thread(wait_until, lambda: not started.is_running())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["interrupted", "killed"])
def test_the_sandbox_ends_with_the_process(backend, stop, here, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(here))
    seconds = f"98.{psutil.Process().pid}"

    def sleepers():
        return [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", seconds]]

    command = [sys.executable, "-c", WAITING, backend, seconds]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: sleepers() or process.poll() is not None)
        assert process.poll() is None, process.stderr.read()
        (sleeper,) = sleepers()
        kernel = next(parent for parent in sleeper.parents()[1:] if "python" in parent.name())
        process.send_signal(stop)
        printed, errors = process.communicate(timeout=30)
    assert printed == "(True,)\n" * (2 if stop == signal.SIGINT else 1)
    assert errors.endswith("KeyboardInterrupt\n") == (stop == signal.SIGINT)
    wait_until(lambda: not sleepers() and not kernel.is_running())


def test_mistakes_are_named_before_anything_starts():
    with pytest.raises(InputError, match="positive"):
        PythonTestingEnv(timeout=0)
    with pytest.raises(InputError, match=r"local_env= takes the TestingEnv of .*\.sync"):
        InternalTestingEnv(SIGNATURE, DOCSTRING, "python", programming.PythonTestingEnv(), MockLLM([RIGHT]))
    with pytest.raises(InputError, match="one or more"):
        MockLLM([])


def test_langchains_argument_names_are_taken(provider):
    endpoint = OpenAIChatLLM(model="mine", openai_api_key=KEY, openai_api_base=provider.url).endpoint
    assert (endpoint.model_id, endpoint.api_key, endpoint.base_url) == ("mine", KEY, provider.url)
