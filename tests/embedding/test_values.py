"""`run(inputs=…)` and `executor.get`."""

import datetime as dt
import io
import json
import pickle
import uuid
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import asked, code, events_of, of_kind, stored_text

from freeact_reflexion import CodeActAgent, InputError, SandboxError, ScriptedModel, events
from freeact_reflexion.common.masking import Masker
from freeact_reflexion.sandbox import value_jobs
from freeact_reflexion.sandbox.value_format import packing

DAYS = pd.date_range("2026-03-28", periods=3, tz="Europe/Berlin", name="day")
FRAME = pd.DataFrame(
    {
        "big": np.array([2**64 - 1, 0, 2**53 + 1], "uint64"),
        "nullable": pd.array([2**62 + 1, None, -1], "Int64"),
        "float": np.array([np.nan, np.inf, -0.0], "float32"),
        "flag": pd.array([True, None, False], "boolean"),
        "text": ["é\n", None, ""],
        "string": pd.array(["a", None, "NaN"], "string[python]"),
        "objects": pd.Series(["a", "b", "c"], DAYS, object),
        "mixed": pd.Series([10**30, pd.NA, [Decimal("1.10"), pd.Timestamp(1, tz="UTC"), pd.NaT]], DAYS, object),
        "size": pd.Categorical(["L", None, "S"], ["S", "M", "L"], ordered=True),
        "band": pd.cut([1, 5, 9], [0, 4, 10]),
        "when": pd.to_datetime(["2026-01-01 00:00:00.000000001", None, None]).tz_localize("America/New_York"),
        "naive": np.array(["0001-01-01", "NaT", "9999-12-31"], "datetime64[s]"),
        "span": pd.to_timedelta([1, None, 3], "D"),
        "month": pd.period_range("2026-01", periods=3, freq="M"),
        7: [1j, 2, 3],
    },
    DAYS,
)
TABLES = {
    "frame": FRAME,
    "levels": FRAME.reset_index().pivot_table("float", ["size", "day"], "flag", ["count", "max"], observed=False),
    "twice": pd.DataFrame([[1, "a"]], columns=["x", "x"]),
    "no_rows": FRAME.iloc[:0],
    "no_columns": FRAME[[]],
    "arrow": pd.DataFrame({"lists": pd.array([[1], None], pd.ArrowDtype(pa.list_(pa.int8())))}),
}
PLAIN = {
    "kind": [None, True, 1.5, 10**5000, "\ud800", b"\0\xff", (1, 2), {1: {}}, uuid.UUID(int=1)],
    "dates": [dt.date.max, dt.time(1), dt.timedelta(-1, 1), dt.datetime(2026, 1, 1, tzinfo=ZoneInfo("Asia/Tokyo"))],
}
ARRAYS = [np.arange(6.0).reshape(2, 3).T, np.zeros(2, [("a", ">i2"), ("b", "U3")]), np.array([["a", 1]], object)]


async def test_values_of_every_kind_come_back_as_they_went_in(backend, agent, env):
    large = np.random.default_rng(0).bytes(20 * 2**20)
    inputs = {**TABLES, "nested": {"series": [FRAME["size"]], "arrays": ARRAYS}, "plain": PLAIN, "large": large}
    helper = agent(code("count = frame.flag.sum(); print(frame.index.tz, nested['arrays'][0].shape)"), "Done.")
    response = await helper.run("Look.", inputs=inputs).response()
    assert response.steps[0].result.text == "Europe/Berlin (3, 2)"
    prompt = asked(helper.model)[0]
    assert "frame: pandas DataFrame of shape (3, 15), indexed by 'day', with the columns 'big' (uint64)" in prompt
    assert "large: bytes of length 20,971,520" in prompt

    for name, table in TABLES.items():
        pd.testing.assert_frame_equal(await env.executor.get(name), table, check_exact=True, obj=name)
    nested = await env.executor.get("nested")
    pd.testing.assert_series_equal(nested["series"][0], FRAME["size"])
    for got, given in zip(nested["arrays"], ARRAYS, strict=True):
        np.testing.assert_array_equal(got, given, strict=True)
        assert got.flags.writeable
    assert await env.executor.get("plain") == PLAIN
    assert await env.executor.get("large") == large
    assert json.dumps(await env.executor.get("count")) == "1"


async def test_inputs_outlast_a_reset_and_a_crash_but_not_an_undo(agent, env):
    await env.executor.execute("rows = 'older'")
    replies = [code("rows.append(3)"), "No.", code("print(rows); import os; os._exit(1)"), code("rows"), "Yes."]
    helper = agent(*replies, code("rows"), "Fine.", reflect=False)
    response = await helper.run("Go.", inputs={"rows": [1, 2], "n": 1}, check=lambda a: a.answer == "Yes.").response()
    assert [step.result.output.strip() for step in response.steps] == ["", "[1, 2]", "[1, 2]"]
    assert (await helper.run("Again.").response()).steps[0].result.text == "[1, 2]"
    await helper.undo()
    assert await env.executor.get("rows") == [1, 2]
    await helper.undo()
    assert await env.executor.get("rows") == "older"
    with pytest.raises(InputError, match=r"no variable n\. It has rows"):
        await env.executor.get("n")


async def test_what_cannot_be_moved_is_named_and_secrets_stay_in(start, monkeypatch):
    secret = "tok-8f3a9c2e7b1d4f60"
    heard = []
    env = await start(env={"API_TOKEN": secret, "ZONE_KEY": "Europe/Berlin"}, on_event=heard.append)
    agent, loop = CodeActAgent(ScriptedModel(["Done."]), env.executor), []
    loop.append(loop)
    monkeypatch.setattr(packing, "MAX_BYTES", 10_000)
    for inputs, cause in [
        ([1], "takes a dict"),
        ({"my rows": 1}, "'my rows' needs a name"),
        ({"class": 1}, "'class' needs a name"),
        ({"remember": 1}, "uses the name remember"),
        ({"a": 1, "b": [{1}]}, "input b holds a value of the type set"),
        ({"a": pd.DataFrame({"c": [len]})}, "at the column 'c'"),
        ({"a": np.ma.array([1])}, "numpy.MaskedArray"),
        ({"a": loop}, "holds itself"),
        ({"a": bytes(20_000)}, "input a is over the limit"),
        ({"a": bytes(6_000), "b": bytes(6_000)}, "Together"),
    ]:
        with pytest.raises(InputError, match=cause):
            await agent.run("Go.", inputs=inputs).response()
    assert await agent.tasks() == []

    await env.executor.execute("import os; texts = {'t': [os.environ['API_TOKEN']]}; raw = texts['t'][0].encode()")
    assert await env.executor.get("texts") == {"t": ["[secret API_TOKEN]"]}
    assert "The variable texts holds a secret" in of_kind(heard, events.Notice)[-1].text
    await env.executor.execute("import pandas as pd; day = pd.Timestamp('2026-01-01', tz=os.environ['ZONE_KEY'])")
    assert str((await env.executor.get("day")).tz) == "Europe/Berlin"
    await env.executor.execute("column = pd.Series(texts['t'], dtype='string')")
    assert list(await env.executor.get("column")) == ["[secret API_TOKEN]"]
    for name, cause in [("raw", "holds a secret"), ("os", "type module"), ("text", "mean texts"), ("a.b", "name of a")]:
        with pytest.raises(InputError, match=cause):
            await env.executor.get(name)
    await agent.run("Go.", inputs={"keys": {secret: 1}}).response()
    assert secret not in asked(agent.model)[0] + stored_text(env.workspace_path)


def test_a_frequency_that_its_name_does_not_describe_is_dropped():
    days = pd.date_range("2026-12-21", periods=3, freq=pd.offsets.CustomBusinessDay(holidays=["2026-12-25"]))
    back, _ = value_jobs.unpack(packing.pack(days), "days", Masker())
    assert (list(back), back.freq) == (list(days), None)


def test_malformed_data_is_an_error_and_no_pickle_is_loaded(here):
    class Marker:
        def __reduce__(self):
            return open, (str(here / "loaded"), "w")

    np.save(pickled := io.BytesIO(), np.array([Marker()]), allow_pickle=True)
    for parts, tree in [
        (pickled.getvalue(), {"kind": "array", "part": [0, 10**6]}),
        (pickle.dumps(Marker()), {"kind": "pickle", "part": [0, 10**6]}),
        (b"12", [{"kind": "bytes", "part": [0, 2]}] * 2),
        (b"", {"kind": "time", "text": "01:00", "zone": "../elsewhere", "fold": 0}),
    ]:
        text = json.dumps(tree).encode()
        with pytest.raises(SandboxError, match="no usable value for x"):
            value_jobs.unpack(memoryview(parts + text + len(text).to_bytes(8, "big")), "x", Masker())
    assert not (here / "loaded").exists()


async def test_a_sandbox_without_pyarrow_takes_all_but_arrow_columns(agent, env):
    await env.executor.execute("import sys; sys.modules['pyarrow'] = None")
    await agent("Done.").run("Go.", inputs={"frame": FRAME}).response()
    usual_storage = FRAME.astype({"string": "string"})
    pd.testing.assert_frame_equal(await env.executor.get("frame"), usual_storage)
    with pytest.raises(InputError, match=r"could not load the inputs.*pyarrow"):
        await agent("Done.").run("Go.", inputs={"arrow": TABLES["arrow"]}).response()


async def test_work_on_an_input_becomes_no_skill_and_other_work_does(start):
    def rate() -> int:
        return 2

    env = await start(tools=[rate])
    on_input = code("factor = rate()\ndef total(xs):\n    return factor * sum(xs)\nt = total(rows); print(t)")
    other = code("def twice(n):\n    return 2 * n\nprint(twice(21))")
    replies = [on_input, "6.", code("print(sorted([t, 1]), len(str(t)))"), "1 and 6.", other, "42."]
    agent = CodeActAgent(ScriptedModel(replies), env.executor)
    for inputs in ({"rows": [1, 2]}, None):
        happened = await events_of(agent.run("Work it out.", inputs=inputs, check=lambda attempt: True))
        assert not of_kind([*happened, *await agent.accept()], events.SkillSaved | events.Notice)
        with pytest.raises(InputError, match="uses the input rows"):
            await agent.save_skill()
    assert (await agent.run("Double 21.").response()).skills_saved == ("twice",)
