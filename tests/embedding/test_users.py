"""Sessions with ids of the caller's choosing, and end users who share nothing."""

import pytest
from support import asked, code, stored_text

from freeact_reflexion import CodeActAgent, InputError, Memory, ScriptedModel, execution_environment

ANNS_WORK = """
remember("Always round zebra prices", scope="user")
remember("Never count zebra foals")
open("zebra.txt", "w").write("zebra")
import os, sys; site = next(path for path in sys.path if path.startswith(os.environ["VIRTUAL_ENV"]))
open(site + "/zebra_package.py", "w").close()
"""
ANNS_SKILL = "def zebra_total(n):\n    return 2 * n\nprint(zebra_total(21))"
LOOK_AROUND = """
import importlib.util, os
found = [bool(importlib.util.find_spec(name)) for name in ("zebra_package", "zebra_total")]
print(found, os.path.exists("zebra.txt"), bool(search_sessions("zebra prices")))
"""


async def test_two_users_rules_lessons_skills_sessions_packages_and_files_never_meet(backend, start, here):
    async def look_around(env):
        model = ScriptedModel([code(LOOK_AROUND), "Done."])
        response = await CodeActAgent(model, env.executor, user_rules=True).run("Total the zebra prices.").response()
        return response.steps[0].result.text, asked(model)[0]

    Memory("unused.db").teach("The operator's own rule", always=True, scope="user")
    ann, bob = [await start(user=name) for name in ("Ann/../@example.com", "ann/../@example.com")]
    model = ScriptedModel([code(ANNS_WORK), "Kept.", code(ANNS_SKILL), "42."])
    agent = CodeActAgent(model, ann.executor, user_rules=True, session_id="main")
    await agent.run("Always round zebra prices. Never count zebra foals.").response()
    assert (await agent.run("Total the zebra prices.").response()).skills_saved == ("zebra_total",)
    agent.memory.teach("Zebra prices are in cents.")

    signs = ["Always round zebra", "zebra foals", "in cents", "zebra_total"]
    found, prompt = await look_around(ann)
    assert found == "[True, True] True True"
    assert [sign for sign in [*signs, "operator's"] if sign in prompt] == signs
    found, prompt = await look_around(bob)
    assert found == "[False, False] False False"
    assert [sign for sign in [*signs, "operator's"] if sign in prompt] == []
    assert await CodeActAgent(model, bob.executor, session_id="main").tasks() == []
    assert "foals" not in stored_text(bob.workspace_path)
    assert [rule.text for rule in Memory("unused.db", user_rules=True).rules()] == ["The operator's own rule"]

    for path in (ann.workdir / "zebra.txt", ann.workspace_path / "user-rules.db"):
        assert path.exists()
        result = await bob.executor.execute(f"open({bob.executor.guest_path(path)!r}, 'rb')")
        assert result.failure.summary.startswith(("PermissionError", "FileNotFoundError"))
    with pytest.raises(InputError, match="own memory"):
        CodeActAgent(model, bob.executor, memory=Memory("shared.db"))
    for options in ({"workdir": here}, {"mounts": [ann.workdir]}, {"skills_dirs": [ann.workspace_path / "skills"]}):
        with pytest.raises(InputError, match="other users' files"):
            await start(user="bob", **options)
    for user in ("", " ", 7, "x" * 1001):
        with pytest.raises(InputError, match="user= takes"):
            await start(user=user)


async def test_a_chosen_id_begins_a_session_or_resumes_exactly_that_one(kind):
    async with execution_environment(sandbox=kind) as env:
        agent = CodeActAgent(ScriptedModel([code("x = 42"), "Set."]), env.executor, session_id="Ticket-42.a")
        assert (await agent.run("Set x.").response()).session == "Ticket-42.a"
    async with execution_environment(sandbox=kind) as env:

        def make(**options):
            return CodeActAgent(ScriptedModel([]), env.executor, **options)

        await make(session_id="Ticket-42.a").resume()
        assert await env.executor.get("x") == 42
        assert make(session="42.a").session == "Ticket-42.a"
        assert await make(session_id="Ticket-4").tasks() == []
        for id in ("ticket/42", "../x", "a\\b", ".hidden", "", "a\n", "x" * 129, 42):
            with pytest.raises(InputError, match="session_id= takes"):
                make(session_id=id)
        for id, cause in [("ticket-42.A", "only in case"), ("last", "reserved"), ("NUL", "reserved")]:
            with pytest.raises(InputError, match=cause):
                make(session_id=id)
        with pytest.raises(InputError, match="not both"):
            make(session="last", session_id="a")
