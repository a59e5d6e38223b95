"""No part of a secret gets out, however a library cuts or wraps it."""

import base64
import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import cli, code, stored_text, told

from freeact_reflexion import CodeActAgent, ScriptedModel
from freeact_reflexion.common.masking import Masker

SECRET = base64.b64encode(hashlib.sha512(b"seed").digest()).decode()[:84]
URL = "postgresql://reader:swordfish@localhost:5432/customers?sslmode=require"


def leaked(secret, text):
    return [part for start in range(len(secret) - 7) if (part := secret[start : start + 8]) in text]


def masker(name, value):
    mask = Masker()
    mask.add(name, value)
    return mask


@pytest.mark.parametrize("name", ["API_TOKEN", "SETTING"])
async def test_a_cut_or_wrapped_secret_is_masked(backend, start, here, name):
    env = await start(env={name: SECRET})
    actions = [
        f"import os, pandas, pprint, textwrap; s = os.environ['{name}']; pandas.DataFrame({{'a': [s]}})",
        "pprint.pprint({'a': s.encode()}, width=30); print(textwrap.fill(s, 20))",
        "row = {'a': s}; row['a'] + 1",
        "raise ValueError('x' * 960 + s + 'x' * 2000)",
    ]
    model = ScriptedModel([*map(code, actions), "Done."], others=lambda request: told(request)[-300:])
    events = [event async for event in CodeActAgent(model, env.executor).run("Go.").stream()]
    seen = "".join(map(told, model.requests)) + stored_text(here / "workspace") + repr(events)
    assert f"[secret {name}]" in seen
    assert not leaked(SECRET, seen)


@given(st.lists(st.tuples(st.integers(0, 84), st.integers(0, 84), st.text("ab \n", max_size=6))), st.integers(1, 30))
def test_no_fragment_gets_out_whole_or_streamed(parts, size):
    mask, text = masker("TOKEN", SECRET), "".join(SECRET[start:end] + filler for start, end, filler in parts)
    streamed = held = ""
    for start in range(0, len(text), size):
        released, held = mask.split(held + text[start : start + size])
        streamed += released
    assert not leaked(SECRET, mask(text))
    assert not leaked(SECRET, streamed + mask(held))
    assert mask(mask(text)) == mask(text)


def test_the_ordinary_words_of_a_url_stay_and_its_password_does_not():
    mask, sentence = masker("DATABASE_URL", URL), "Count the customers on localhost:5432 with postgresql."
    assert mask(sentence) == sentence
    assert mask(f"{URL[:47]}... swordfish") == "[secret DATABASE_URL]... [secret DATABASE_URL]"


async def test_a_secret_that_shares_a_word_with_the_log_does_not_break_it(start):
    env = await start(env={"TOKEN": "assistant-unverified-1"})
    await CodeActAgent(ScriptedModel(["Hello."]), env.executor).run("Go.").response()
    assert "Hello." in cli("sessions", "show", "last").stdout


@pytest.mark.parametrize(
    ("name", "value", "text"),
    [
        ("MAX_BYTES", "100000000", "2500000000"),
        ("START", "2024-01-01T00:00:00", "2025-03-01T00:00:00"),
        ("INPUT", "sales2024_report.csv", "sales2025_report.csv"),
        ("DB_PASSWORD", "postgres123", "postgresql"),
    ],
)
def test_text_that_only_resembles_a_value_stays(name, value, text):
    assert masker(name, value)(text) == text
