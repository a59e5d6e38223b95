"""`Hooks.around_operation`, on which tracing is built."""

from contextlib import asynccontextmanager

import pytest
from support import code

from freeact_reflexion import Hooks, InputError, ModelError


def double(number: int) -> int:
    return 2 * number


@pytest.fixture
async def env(start):
    return await start(tools=[double])


class Recording(Hooks):
    def __init__(self, label, calls):
        self.label, self.calls, self.ended, self.deps = label, calls, [], set()

    @asynccontextmanager
    async def around_operation(self, ctx, operation):
        self.calls.append(f"{self.label}({operation.kind}")
        self.deps.add(ctx.deps)
        try:
            yield
        finally:
            self.calls.append(f"{self.label})")
            self.ended.append(operation)


async def test_operations_nest_and_the_first_hook_is_outermost(agent):
    calls = []
    first = Recording("a", calls)
    await agent(code("double(21)"), "42", hooks=[first, Recording("b", calls)]).run("Go.", deps="ann").response()

    def inside(kind, *inner):
        return [f"a({kind}", f"b({kind}", *inner, "b)", "a)"]

    assert calls == inside(
        "turn", *inside("model_call"), *inside("action", *inside("tool_call")), *inside("model_call")
    )
    asking, tool, action, _, turn = first.ended
    assert (asking.name, asking.input.purpose, asking.result.code) == ("scripted", "action", "double(21)")
    assert (tool.name, tool.input, tool.result) == ("double", "double(21)", None)
    assert (action.name, action.input, action.result.text) == ("run_python", "double(21)", "42")
    assert (turn.input, turn.result.text) == ("Go.", "42")
    assert first.deps == {"ann"}


async def test_an_exception_passes_through_and_cannot_be_swallowed(agent):
    seen = []

    class Swallowing(Hooks):
        @asynccontextmanager
        async def around_operation(self, ctx, operation):
            try:
                yield
            except ModelError:
                seen.append((operation.kind, operation.result))

    with pytest.raises(ModelError, match="No service"):
        await agent(ModelError("No service."), hooks=[Swallowing()]).run("Go.").response()
    assert seen == [("model_call", None), ("turn", None)]


async def test_a_hook_that_raises_ends_the_turn_or_only_the_tools_call(agent):
    class Refusing(Hooks):
        kind = "tool_call"

        @asynccontextmanager
        async def around_operation(self, ctx, operation):
            if operation.kind == self.kind:
                raise RuntimeError("Not now.")
            yield

    hook = Refusing()
    made = agent(code("double(1)"), "No.", code("1"), "Again.", hooks=[hook], reflect=False)
    assert "Not now." in (await made.run("Go.").response()).steps[0].result.text
    hook.kind = "action"
    with pytest.raises(RuntimeError, match="Not now"):
        await made.run("Go.").response()
    assert (await made.run("Go.").response()).text == "Again."


async def test_a_method_without_the_decorator_is_refused(agent):
    class Generator(Hooks):
        async def around_operation(self, ctx, operation):
            yield

    class Coroutine(Hooks):
        async def around_operation(self, ctx, operation):
            pass

    for hook in (Generator, Coroutine):
        with pytest.raises(InputError, match=f"{hook.__name__}.around_operation must be marked with @asynccontext"):
            agent("Done.", hooks=[hook()])
