"""Downloads that break, against a loopback hub that counts bytes."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from huggingface_hub import constants, scan_cache_dir
from hypothesis import given, settings
from hypothesis import strategies as st
from support.hub import Hub

from freeact_reflexion.storage import hub_files
from freeact_reflexion.storage.hub_files import HubFile

NAME = "model.safetensors"
CONTENT = random.Random(0).randbytes(100_000)
GIVE_UP = [("status", 503)] * hub_files.MAX_IDLE_TRIES


@pytest.fixture
def hub(monkeypatch, here):
    with Hub({"maker/model": {NAME: CONTENT, "empty.json": b""}}) as server:
        server.stand_in(monkeypatch, here / "hub")
        monkeypatch.setattr(hub_files, "PAUSE_SECONDS", 0)
        monkeypatch.setattr(hub_files, "CHECKSUM_STEP_BYTES", 10_000)
        yield server


def fetch(name=NAME):
    return HubFile.look_up("maker/model", name, token="hf_test").fetch()


def leave_partial(hub, here):
    hub.faults = [("cut", 40_000), *GIVE_UP]
    with pytest.raises(OSError, match="503"):
        fetch()
    (partial,) = here.rglob("*.incomplete")
    return partial


@settings(max_examples=15)
@given(cuts=st.lists(st.integers(1, len(CONTENT)), max_size=12))
def test_however_often_the_connection_is_cut_no_byte_is_fetched_twice(hub, cuts):
    hub.faults = [("cut", count) for count in cuts]
    hub.sent.clear()
    path = fetch()
    assert path.read_bytes() == CONTENT
    assert hub.sent[NAME] == len(CONTENT)
    path.resolve().unlink()
    path.unlink()


def test_a_connection_that_goes_silent_is_resumed(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 0.5)
    hub.faults = [("hang", 10)]
    assert fetch().read_bytes() == CONTENT
    assert hub.sent[NAME] == len(CONTENT)


def test_the_hubs_own_client_can_read_the_cache(hub, here):
    fetch()
    assert fetch("empty.json").read_bytes() == b""
    scan = scan_cache_dir(here / "hub")
    assert not scan.warnings
    assert [(repo.size_on_disk, list(repo.refs)) for repo in scan.repos] == [(len(CONTENT), ["main"])]


def test_without_links_the_file_is_stored_once(hub, here, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_SYMLINKS", True)
    path = fetch()
    assert fetch() == path
    assert [each for each in here.rglob("*") if each.is_file() and each.read_bytes() == CONTENT] == [path]
    assert hub.sent[NAME] == len(CONTENT)


def test_the_token_goes_to_the_hub_and_not_to_its_storage(hub):
    fetch()
    assert hub.tokens == {"hub": {"Bearer hf_test"}, "storage": {None}}


def test_a_server_that_ignores_the_range_still_gives_the_right_file(hub):
    hub.honours_ranges, hub.faults = False, [("cut", 40_000)]
    assert fetch().read_bytes() == CONTENT
    assert hub.sent[NAME] == 40_000 + len(CONTENT)


def test_a_download_that_gets_no_further_is_given_up(hub):
    hub.honours_ranges, hub.faults = False, [("cut", 40_000)] * 20
    with pytest.raises(OSError, match=NAME):
        fetch()
    assert hub.sent[NAME] == 40_000 * (1 + hub_files.MAX_IDLE_TRIES)


@pytest.mark.parametrize("left", [bytes(40_000), bytes(len(CONTENT)), CONTENT + b"more"], ids=len)
def test_a_damaged_partial_file_is_not_used(hub, here, left):
    leave_partial(hub, here).write_bytes(left)
    assert fetch().read_bytes() == CONTENT


def test_a_file_that_keeps_arriving_damaged_is_refused_and_not_kept(hub, here):
    hub.faults = [("damage", 5)] * 2
    with pytest.raises(OSError, match="checksum"):
        fetch()
    assert not list(here.glob("hub/*/blobs/*"))
    assert fetch().read_bytes() == CONTENT


def test_a_file_that_changed_on_the_hub_is_not_joined_to_the_old_part(hub, here):
    leave_partial(hub, here)
    hub.repositories["maker/model"][NAME] = CONTENT[::-1]
    assert fetch().read_bytes() == CONTENT[::-1]


def test_two_downloads_at_once_fetch_the_file_once(hub):
    hub.faults = [("cut", 10_000)] * 5
    with ThreadPoolExecutor() as pool:
        assert [path.read_bytes() for path in pool.map(fetch, [NAME] * 2)] == [CONTENT] * 2
    assert hub.sent[NAME] == len(CONTENT)
