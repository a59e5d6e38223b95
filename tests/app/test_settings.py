import pytest

from freeact_reflexion import InputError
from freeact_reflexion.app import config
from freeact_reflexion.cli.arguments import parse
from freeact_reflexion.storage import trust


def settled(*words):
    arguments = parse(["run", *words])
    config.complete(arguments, may_ask=False)
    return arguments


def test_flags_beat_the_environment_which_beats_dotenv_which_beats_toml(here, monkeypatch):
    (here / "freeact.toml").write_text("max-steps = 1")
    assert settled().max_steps == 1
    (here / ".env").write_text("FREEACT_MAX_STEPS=2")
    assert settled().max_steps == 2
    monkeypatch.setenv("FREEACT_MAX_STEPS", "3")
    assert (settled().max_steps, settled("--max-steps", "4").max_steps) == (3, 4)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_work_as_windows_editors_save_them(here, encoding):
    (here / "freeact.toml").write_bytes("workdir = 'C:\\Données'\r\nnetwork = false\r\n".encode(encoding))
    (here / ".env").write_bytes("FREEACT_CHECK=grep é\r\n".encode(encoding))
    arguments = settled()
    assert (arguments.workdir, arguments.network, arguments.check) == ("C:\\Données", False, ["grep é"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("max_stpes = 1", "Did you mean max-steps"),
        ("max-steps = 'many'", "whole number"),
        ('a = "C:\\Us"', "single quotes"),
    ],
)
def test_a_mistake_in_the_file_is_named(here, text, cause):
    (here / "freeact.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        settled()


def test_a_file_in_an_exposed_folder_needs_consent_after_each_change(here, capsys):
    trust.expose(here, [])
    for steps in (1, 2):
        (here / "freeact.toml").write_text(f"max-steps = {steps}")
        assert settled().max_steps == 30
        assert "--trust-settings" in capsys.readouterr().err
        assert settled("--trust-settings").max_steps == settled().max_steps == steps


def test_a_server_and_its_key_are_not_used_for_another_providers_model(here):
    (here / "freeact.toml").write_text("model-name = 'openai/a'\nbase-url = 'http://127.0.0.1:1'\napi-key = 'k'")
    same, other = settled("--model-name", "openai/b"), settled("--model-name", "anthropic/b")
    assert (same.base_url, same.api_key, other.base_url, other.api_key) == ("http://127.0.0.1:1", "k", None, None)


@pytest.mark.parametrize(
    ("stored", "flag", "asks"), [("no-approve", "--approve", True), ("approve", "--no-approve", False)]
)
def test_a_flag_beats_its_stored_opposite(here, stored, flag, asks):
    (here / "freeact.toml").write_text(f"{stored} = true")
    config.complete(arguments := parse([flag]), may_ask=False)
    assert arguments.approve is asks
