"""With `wait_for_kernel=False`, the model is asked while the kernel is still starting."""

import asyncio
import typing

import pytest
from support import asked, code, events_of, of_kind

from freeact_reflexion import (
    CodeActAgent,
    Environment,
    Executor,
    ModelInfo,
    SandboxError,
    ScriptedModel,
    execution_environment,
)
from freeact_reflexion.events import Notice
from freeact_reflexion.sandbox.kernel_client import SandboxClient

CAPABLE = ModelInfo("capable", surroundings=True)


@pytest.fixture
def may_start(monkeypatch):
    """No kernel starts until this is set."""
    event, start_kernel = asyncio.Event(), SandboxClient.start_kernel

    async def held_back(*arguments):
        await event.wait()
        await start_kernel(*arguments)

    monkeypatch.setattr(SandboxClient, "start_kernel", held_back)
    return event


async def first_request(env, task, on_request=lambda: None):
    def reply(request):
        on_request()
        return "Done." if len(request.messages) > 1 else code("6 * 7")

    model = ScriptedModel(reply, info=CAPABLE)
    response = await CodeActAgent(model, env.executor).run(task).response()
    assert response.steps[0].result.text == "42"
    return asked(model)[0]


async def test_the_first_request_needs_no_kernel_and_says_the_same(backend, files, may_start):
    (files / "orders.csv").write_text("a,b\n1,2\n")
    (files / "AGENTS.md").write_text("Amounts are in euros.")
    async with execution_environment(sandbox=backend, wait_for_kernel=False) as env:
        early = await first_request(env, "Multiply.", may_start.set)
        assert await first_request(env, "Multiply.") == early
    assert "orders.csv" in early
    assert "Amounts are in euros." in early
    assert "pandas" in early


@pytest.mark.parametrize("name", ["Data/Größe 1.csv", "orders.csv"])
async def test_a_task_that_names_a_file_waits_for_a_look_into_it(kind, files, may_start, name):
    (files / name).parent.mkdir(exist_ok=True)
    (files / name).write_text("zebra;yak\n1;2\n")
    async with execution_environment(sandbox=kind, wait_for_kernel=False) as env:
        await env.executor.early_description()
        asyncio.get_running_loop().call_later(0.3, may_start.set)
        assert "zebra" in await first_request(env, f"Total {name}.")


async def test_files_that_arrive_while_the_kernel_starts_are_seen(kind, may_start):
    async with execution_environment(sandbox=kind, wait_for_kernel=False) as env:
        await env.executor.early_description()
        (env.workdir / "AGENTS.md").write_text("Amounts are in euros.")
        asyncio.get_running_loop().call_later(0.3, may_start.set)
        assert "Amounts are in euros." in await first_request(env, "Multiply.")


async def test_leaving_before_the_kernel_has_started_leaves_nothing_running(backend, may_start):
    before = asyncio.all_tasks()
    for describes in (False, True):
        async with execution_environment(sandbox=backend, wait_for_kernel=False) as env:
            assert not describes or await env.executor.early_description()
        assert await env.executor.pid() is None
        assert not env.executor.spec.outputs.exists()
    assert asyncio.all_tasks() <= before


async def test_a_kernel_that_cannot_start_is_the_sandboxs_fault_at_the_first_call(kind, monkeypatch):
    async def failing(*_):
        raise SandboxError("The kernel failed while starting.")

    monkeypatch.setattr(SandboxClient, "_init_kernel", failing)
    async with execution_environment(sandbox=kind, wait_for_kernel=False) as env:
        talk = await events_of(CodeActAgent(ScriptedModel(["Hello."]), env.executor).run("Hello."))
        assert talk[-1].response.text == "Hello."
        assert not of_kind(talk, Notice)
        with pytest.raises(SandboxError, match="failed while starting"):
            await CodeActAgent(ScriptedModel([code("1"), "Done."]), env.executor).run("Go.").response()


def test_the_types_of_an_environments_fields_can_be_looked_up_as_pydantic_does():
    assert typing.get_type_hints(Environment)["executor"] is Executor
