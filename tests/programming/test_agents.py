import pytest
from support import asked, code, need, why_no_docker

from freeact_reflexion import InputError, ModelInfo, ScriptedModel
from freeact_reflexion.programming import (
    InternalTestingEnv,
    PythonReflexionAgent,
    PythonTestingEnv,
    ReflexionAgent,
    RustReflexionAgent,
    RustTestingEnv,
    TestingEnv,
)
from freeact_reflexion.programming.functions import Function

SIGNATURE = "def double(n: int) -> int:"
EXAMPLES = "Double it.\n>>> double(2)\n4\ndouble(3) => 6"


def returning(expression):
    return code(f"def double(n):\n    return {expression}\nassert double(1) == 99")


@pytest.fixture(scope="module")
async def local_env(backend):
    async with PythonTestingEnv(timeout=2, memory="512m", sandbox=backend) as env:
        yield env


@pytest.fixture
def agent(local_env):
    def make(*replies, others=(), docstring=EXAMPLES, info=None, **options):
        llm = ScriptedModel(replies, others=others, info=info)
        internal = InternalTestingEnv(
            function_signature=SIGNATURE, docstring=docstring, language="python", local_env=local_env, llm=llm
        )
        return PythonReflexionAgent(SIGNATURE, docstring, testing_env=internal, llm=llm, **options), llm

    return make


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("return None", "double(2) returned None"),
        ("raise SystemExit(0)", "SystemExit"),
        ("import os; os._exit(0)", "before the test did"),
        ("while True: pass", "Timed out"),
        ("while True: print('x' * 9999)", "Timed out"),
        ("return b'x' * 2**30", "MemoryError"),
        ("import os; os.kill(os.getppid(), 9)", "brought its kernel down"),
        ("return input()", "EOFError"),
    ],
)
async def test_a_pass_needs_the_test_to_reach_its_end(local_env, body, said):
    (reward,), (message,) = await local_env.step(f"def double(n):\n    {body}", ["assert double(2) == 4"])
    assert not reward
    assert said in message
    assert len(message) < 1500


async def test_no_program_leaves_anything_for_the_next(local_env):
    await local_env.step("import builtins; builtins.sum = None; open('left', 'w')", ["pass"])
    rewards, _ = await local_env.step(
        program="import os", tests=["assert sum([1])", "assert not os.path.exists('left')"]
    )
    assert rewards == (True, True)
    with pytest.raises(InputError, match="no tests"):
        await local_env.step("pass", [])


async def test_steps_reflect_on_actual_values_and_stop_once_it_passes(agent):
    worker, llm = agent(returning("n + 2"), returning("2 * n"), others=["Multiply."])
    results = [await worker.step() for _ in range(3)]
    assert [reward for reward, _ in results] == [False, True, True]
    assert "2 * n" in worker.implementation
    assert "Test 1 passed: assert double(2) == 4" in results[0][1]
    assert "double(3) returned 5" in results[0][1]
    assert "double(3) returned 5" in asked(llm, "critique")[0]
    assert "Multiply." in asked(llm)[1]
    assert [request.purpose for request in llm.requests] == ["action", "critique", "action"]


async def test_the_best_attempt_is_returned_and_the_last_is_not_critiqued(agent):
    worker, llm = agent(returning("0"), returning("4"), returning("1"), others=lambda request: "No.")
    assert not (await worker.solve(3))[0]
    assert "return 4" in worker.implementation
    assert len(worker.drafts) == 3
    assert len(asked(llm, "critique")) == 2


async def test_invalid_self_written_tests_are_dropped(agent):
    written = ["assert double(1) == 2", "assert double(", "assert True", "assert double(1, 2)", "assert double(1) == x"]
    worker, _ = agent(docstring="Double it.", others=[code("\n".join(written))])
    assert await worker.testing_env.tests() == ("assert double(1) == 2",)


async def test_no_tests_is_not_a_pass(agent):
    worker, _ = agent("    return 2 * n", docstring="Double it.", others=["I cannot."])
    reward, message = await worker.solve()
    assert not reward
    assert "unverified" in message
    assert worker.implementation == f"{SIGNATURE}\n    return 2 * n\n"


async def test_the_reflector_may_dispute_a_wrong_example(agent):
    worker, _ = agent(returning("2 * n"), docstring=f"{EXAMPLES}\ndouble(5) => 11", others=["WRONG TEST 3: it is 10."])
    reward, message = await worker.step()
    assert reward
    assert "Test 3 is disputed" in message
    assert worker.drafts[0].rewards == (True, True, False)


async def test_rust_gets_compile_errors_and_actual_values():
    need(why_no_docker("rust"))
    signature = "fn double(n: i32) -> i32 {"
    bodies = ['"x"', "std::process::exit(0)", "n + 2", "2 * n"]
    llm = ScriptedModel([f"```rust\n{signature} {body} }}\nfn main() {{}}\n```" for body in bodies], others=["No."] * 3)
    async with RustTestingEnv(timeout=10) as env:
        worker = RustReflexionAgent(signature, EXAMPLES, InternalTestingEnv(signature, EXAMPLES, "rust", env, llm), llm)
        assert (await worker.solve(4))[0]
    assert "mismatched types" in asked(llm)[1]
    assert "before the test did" in asked(llm)[2]
    assert "left: " in asked(llm)[3]


async def test_javascript_is_a_third_language():
    need(why_no_docker("javascript"))
    signature = "function double(n) {"
    llm = ScriptedModel([f"```js\n{signature} {body} }}\n```" for body in ("process.exit(0)", "return 2 * n")])
    async with TestingEnv(language="javascript") as env:
        internal = InternalTestingEnv(signature, EXAMPLES, "javascript", env, llm)
        worker = ReflexionAgent(signature, EXAMPLES, internal, llm, reflect=False)
        assert [(await worker.step())[0] for _ in range(2)] == [False, True]
        assert "5 !== 6" in (await env.step(f"{signature} return 5 }}", await internal.tests()))[1][1]


@pytest.mark.parametrize(
    "reply",
    [
        code("def two():\n    return 2") + "\nThen:\n" + code("def double(n):\n    return two() * n"),
        "It was:\n" + returning("0") + "\nFixed:\n" + returning("2 * n"),
        code("def double(n):\n    return T[0] * n\nT = []\nT.append(2)\nfor n in (1,):\n    assert double(n) == 9"),
        "Here it is: ```python\ndef double(n):\n    return 2 * n```",
        "~~~python\nfrom __future__ import annotations\ndef double(n):\n    return 2 * n\n~~~",
    ],
)
async def test_the_program_is_found_however_the_reply_is_laid_out(local_env, reply):
    program = Function(f"import os\n{SIGNATURE}", "", local_env.language).program_in(reply)
    assert (await local_env.step(program, ["assert double(3) == 6 and os"]))[0] == (True,)


async def test_a_self_written_test_keeps_its_import(agent):
    worker, _ = agent(docstring="Double it.", others=[code("import math\nassert math.isclose(double(1), 2)")])
    assert await worker.testing_env.tests() == ("import math; assert math.isclose(double(1), 2)",)


@pytest.mark.parametrize("small", [False, True])
async def test_a_small_model_is_not_shown_its_failed_program(agent, small):
    worker, llm = agent(returning("n + 77"), returning("2 * n"), others=["Multiply."], info=ModelInfo("m", small=small))
    await worker.solve(2)
    second = asked(llm)[1]
    assert worker.passed
    assert "returned 79" in second
    assert ("n + 77" in second) is not small
