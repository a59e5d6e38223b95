"""An input past its limit is refused at once, in words. Inputs that once took quadratic time end."""

import json

import pytest
from support import cli

from freeact_reflexion import CodeActAgent, InputError, ModelError
from freeact_reflexion.common.syntax import parse
from freeact_reflexion.common.text import code_blocks

TOO_LONG = "x" * 2_000_001


@pytest.mark.parametrize(
    ("task", "options", "cause"),
    [
        (TOO_LONG, {}, "The task is over"),
        ("Go.", {"skill_sources": TOO_LONG}, "skill_sources is over"),
        ("Go.", {"max_steps": 2.5}, "whole number"),
        ("Go.", {"step_timeout": "9"}, "positive number"),
        ("Go.", {"images": "absent.png"}, "no image absent.png"),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_a_turn_is_refused_before_it_starts(agent, task, options, cause):
    with pytest.raises(InputError, match=cause):
        agent().run(task, **options)


async def test_a_reply_and_a_system_extension_have_a_limit(agent, env):
    with pytest.raises(ModelError, match="passed 2,000,000"):
        await agent(TOO_LONG).run("Go.").response()
    with pytest.raises(InputError, match="system_extension is over"):
        CodeActAgent(agent().model, env.executor, system_extension=TOO_LONG)


@pytest.mark.parametrize("command", [("run", "--batch"), ("eval", "run")])
def test_a_long_row_is_refused_by_its_line(here, provider, command):
    rows = [{"task": text, "question": text, "answer": 1} for text in ("Go.", TOO_LONG)]
    (here / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    result = cli(*command, "rows.jsonl", *provider.play("No."))
    assert result.returncode == 2 and "ine 2 of" in result.stderr and not provider.bodies


@pytest.mark.parametrize("wrong", [{"helped": -4}, {"fix": "x" * 3000}], ids=["count", "fix"])
def test_an_imported_lesson_is_bounded(here, wrong):
    (here / "l.json").write_text(json.dumps({"format": 1, "lessons": [{"text": "Be kind.", **wrong}]}))
    assert cli("lessons", "import", "l.json").returncode == 2 and cli("lessons", "list", "--json").stdout == "[]\n"


def test_the_longest_odd_replies_are_parsed():
    assert parse("\n" * 10**6 + "!ls").body
    assert len(code_blocks("```python\n" * 10**5)) == 1 and code_blocks("`" * 10**6 + "!") == []
