"""The flags that a resumed session gets back."""

import os
from pathlib import Path

import pytest
from support import stored_text

from freeact_reflexion import CodeActAgent, ModelInfo, ScriptedModel, execution_environment
from freeact_reflexion.app import config
from freeact_reflexion.app.resuming import KeepFlags, resume
from freeact_reflexion.cli.arguments import parse

SERVER = "--model-name openai/a --base-url http://127.0.0.1:9/v1 --context-window 9000"


def settings(line):
    config.complete(arguments := parse(line.split()), may_ask=False)
    return arguments


@pytest.fixture
def after(kind):
    """Plays a turn as if with these flags, and gives a function that resumes it with others."""

    async def play(line, last_model="openai/a"):
        first = settings(line)
        async with execution_environment(sandbox=kind, env=first.env) as env:
            model = ScriptedModel(["Done."], info=ModelInfo(last_model))
            await CodeActAgent(model, env.executor, hooks=[KeepFlags(first, "openai/a")]).run("Go").response()

        def resumed(line):
            arguments = settings(f"{line} --continue")
            return arguments, resume(arguments)[1]

        return resumed

    return play


async def test_flags_come_back_unless_they_are_overridden_stale_or_secret(after, here, monkeypatch):
    Path("rates").mkdir()
    variables = "--env STAGE=test --env PIN=1234 --env DB=postgres://me:hunter2hunter2@db/x"
    resumed = await after(f"{SERVER} --api-key sk-0123456789 --mount rates:ro --network off --check t {variables}")
    a, said = resumed("")
    assert (a.model_name, a.base_url, a.context_window, a.api_key) == ("openai/a", "http://127.0.0.1:9/v1", 9000, None)
    assert (a.mount, a.network, a.check, a.env) == ([f"{here}/rates:ro"], False, ["t"], ["STAGE=test"])
    assert "--network off" in said
    assert "--api-key, --env PIN, --env DB" in said
    kept = stored_text(Path(os.environ["XDG_STATE_HOME"])) + stored_text(here)
    assert not any(secret in kept for secret in ("0123456789", "PIN=1234", "hunter2"))

    assert resumed("run x")[0].check == []
    assert resumed("--network on")[0].network is True
    a, _ = resumed("--model-name openai/b")
    assert (a.base_url, a.context_window) == ("http://127.0.0.1:9/v1", None)
    assert resumed("--model-name gemini/b")[0].base_url is None

    Path("rates").rmdir()
    a, said = resumed("")
    assert (a.mount, "since it is gone" in said) == ([], True)

    monkeypatch.setenv("FREEACT_MODEL_NAME", "gemini/b")
    monkeypatch.setenv("FREEACT_API_KEY", "for-gemini")
    a, _ = resumed("")
    assert (a.model_name, a.api_key) == ("openai/a", None)


async def test_the_last_model_comes_back_and_having_no_sandbox_does_not(after):
    a, said = (await after(f"{SERVER} --sandbox none", last_model="gemini/b"))("")
    assert (a.model_name, a.base_url, a.context_window, a.sandbox) == ("gemini/b", None, None, "auto")
    assert "--sandbox none" in said


async def test_a_server_with_a_password_is_not_stored_and_its_model_is_not_sent_elsewhere(after):
    a, said = (await after("--model-name openai/a --base-url http://me:pw@127.0.0.1:9"))("")
    assert (a.model_name, a.base_url) == (None, None)
    assert "--base-url" in said
