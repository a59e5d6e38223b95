"""An input past its limit is refused at once, in words. Inputs that once took quadratic time end."""

import json

import pytest
from support import cli, wires
from support.provider import Say

from freeact_reflexion import CodeActAgent, InputError, ModelError, load_model
from freeact_reflexion.common.syntax import parse
from freeact_reflexion.common.text import code_blocks
from freeact_reflexion.models.parsing import ReplyParser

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
    assert result.returncode == 2
    assert "ine 2 of" in result.stderr
    assert not provider.bodies


@pytest.mark.parametrize("wrong", [{"helped": -4}, {"fix": "x" * 3000}], ids=["count", "fix"])
def test_an_imported_lesson_is_bounded(here, wrong):
    (here / "l.json").write_text(json.dumps({"format": 1, "lessons": [{"text": "Be kind.", **wrong}]}))
    assert cli("lessons", "import", "l.json").returncode == 2
    assert cli("lessons", "list", "--json").stdout == "[]\n"


def test_the_longest_odd_replies_are_parsed():
    assert parse("\n" * 10**6 + "!ls").body
    assert len(code_blocks("```python\n" * 10**5)) == 1
    assert code_blocks("`" * 10**6 + "!") == []


@pytest.mark.parametrize(
    ("file", "text", "limit"),
    [
        ("freeact.toml", "a." * 20_000 + "a = 1", "1,000 a line"),
        ("freeact.toml", "max-steps = " + "9" * 5000, "100 digits"),
        ("freeact.toml", "max-steps = 0x" + "f" * 5000, "100 digits"),
        (".env", "FREEACT_STEP_TIMEOUT=" + "9" * 5000, "100 digits"),
        (".env", "FREEACT_MEMORY_LIMIT=" + "9" * 5000, "20 digits"),
        (".env", "A=aaaaaaaa\n" + "A=${A}${A}\n" * 60, "over 2 MB"),
    ],
    ids=lambda value: value[:20],
)
def test_an_outsize_setting_is_refused_in_a_line(here, provider, file, text, limit):
    (here / file).write_text(text)
    result = cli("run", "Go.", *provider.play("No."))
    assert result.returncode == 2
    assert limit in result.stderr
    assert len(result.stderr) < 400


@pytest.mark.parametrize("unit", [" ", "a\n\n", "x"])
def test_a_long_reply_costs_few_events_and_looks(unit):
    parser, piece = ReplyParser(), unit * 333
    chunks = [chunk for _ in range(2000) for chunk in parser.feed(piece)] + parser.close()[0]
    assert "".join(chunk.text for chunk in chunks) == piece * 2000
    assert len(chunks) <= (2001 if "\n" in unit else 400)


@pytest.mark.parametrize("name", ["openai/test", "anthropic/test", "openai-responses/test"])
async def test_an_endless_tool_call_is_refused_while_it_streams(env, provider, monkeypatch, name):
    monkeypatch.setattr(wires, "pieces", lambda text: [text[n : n + 100_000] for n in range(0, len(text), 100_000)])
    provider.play(Say(code=TOO_LONG, cut="dropped"))
    model = load_model(name, base_url=provider.url, api_key="key", actions="tool")
    with pytest.raises(ModelError, match="passed 2,000,000"):
        await CodeActAgent(model, env.executor).run("Go.").response()
    assert len(provider.bodies) == 1
