"""The files of saved variables, and the search for secrets in them. No sandbox is needed."""

import hashlib
import json
import os
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from freeact_reflexion import InputError
from freeact_reflexion.checkpoints import variable_store
from freeact_reflexion.checkpoints.variable_store import TurnVariables, VariableStore
from freeact_reflexion.common.masking import Masker
from freeact_reflexion.sandbox.variables import Pickle, Pickles, read_report
from freeact_reflexion.storage.workspace import Workspace

SECRET = "sk-9fQ2mXv7Lp0Zr4Tb8Yc1Wd6K"
JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=4,
)


def new_store(root, session="one"):
    workspace = Workspace.at(root)
    workspace.sessions.mkdir(parents=True, exist_ok=True)
    (workspace.sessions / f"{session}.jsonl").touch()
    return VariableStore(workspace, session)


def save(store, turn, values):
    entries = [Pickle(name, 0, len(data), hashlib.sha256(data).hexdigest(), False) for name, data in values.items()]
    for entry in entries:
        with store.draft() as draft:
            draft.write(values[entry.name])
            store.keep(draft, entry)
    store.write(turn, TurnVariables("native", Pickles(tuple(entries))))
    store.prune()


def load(store, turn, file):
    entries = store.join(store.read(turn).pickles, file).entries
    return {entry.name: file.read_bytes()[entry.offset : entry.offset + entry.size] for entry in entries}


@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.binary(min_size=1, max_size=2)), min_size=1, max_size=13))
def test_the_latest_turns_come_back_whole_and_nothing_else_is_kept(tmp_path_factory, turns):
    store = new_store(root := tmp_path_factory.mktemp("store"))
    for turn, values in enumerate(turns):
        save(store, turn, values)
    kept = turns[-variable_store.KEPT_TURNS :]
    assert [load(store, turn, root / "joined") for turn in store.turns()] == kept
    assert len(list(store.folder.glob("*.pickle"))) == len({data for values in kept for data in values.values()})


def test_older_turns_go_when_a_session_is_too_large(here, monkeypatch):
    monkeypatch.setattr(variable_store, "MAX_SESSION_BYTES", 25)
    store = new_store(here)
    for turn in range(4):
        save(store, turn, {"x": bytes([turn]) * 10})
    assert store.turns() == [2, 3]


def test_variables_go_with_their_sessions_log_and_the_oldest_go_first(here, monkeypatch):
    monkeypatch.setattr(variable_store, "KEPT_SESSIONS", 2)
    stores = {name: new_store(here, name) for name in ("old", "recent", "deleted", "current")}
    for age, store in enumerate(stores.values()):
        save(store, 1, {"x": b"1"})
        os.utime(store.folder, (age, age))
    stores["deleted"].folder.with_suffix(".jsonl").unlink()
    stores["current"].prune_other_sessions()
    assert [name for name, store in stores.items() if store.folder.exists()] == ["recent", "current"]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('{"format": 99}', "newer version"),
        ('{"format": 1, "back', "damaged"),
        ('{"format": 1, "pickles": {"entries": [{"digest": "../one"}]}}', "damaged"),
    ],
)
def test_a_list_that_cannot_be_read_is_refused_and_its_pickles_stay(here, text, problem):
    save(store := new_store(here), 1, {"x": b"1"})
    (store.folder / "1.json").write_text(text)
    with pytest.raises(InputError, match=problem):
        store.read(1)
    store.prune()
    assert len(list(store.folder.glob("*.pickle"))) == 1


@given(st.lists(st.dictionaries(st.sampled_from(["names", "began", "lost", "pickled", "size", "versions"]), JSON)))
def test_a_garbled_report_gives_no_pickle(lines):
    assert read_report("\n".join(map(json.dumps, lines)), Masker()).pickles.entries == ()


@given(st.integers(0, 5000), st.integers(0, 11), st.booleans())
def test_a_secret_is_found_in_binary_data_wherever_it_would_be_masked_in_text(position, cut, among_text):
    mask = Masker()
    mask.add("API_TOKEN", SECRET)
    filler = b"sk" * 2500 if among_text else random.Random(position).randbytes(5000)
    assert not mask.occurs_in(filler)
    assert mask.occurs_in(filler[:position] + SECRET[cut : cut + 8].encode() + filler[position:])
