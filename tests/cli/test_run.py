import json
import signal
import subprocess

import pytest
from support import PROGRAM, cli, code, wait_until
from support.provider import Refuse

from freeact_reflexion.cli.terminal.printing import print_table

FAIL = code("print(int(open('stock.txt').read()))")
WORK = code("def stock(path):\n    return int(open(path).read().split()[0])\nprint(stock('stock.txt'))")
MARKUP = "[/INST] [/tmp/x] list[int] [red]"


def test_it_fails_reflects_succeeds_and_a_new_process_remembers(backend, playing, provider, here):
    (here / "data").mkdir()
    (here / "data/stock.txt").write_text("42 pens")
    flags = ["--workdir", "data", "--check", "grep 42", "--json"]
    first = cli("run", "How large is the stock?", *flags, *playing(FAIL, WORK, "42"))
    result = json.loads(first.stdout)
    assert (first.returncode, result["status"], result["answer"], result["attempts"]) == (0, "verified", "42", 1)
    assert [step["status"] for step in result["steps"]] == ["error", "ok"]
    assert result["steps"][1]["output"] == "42"
    assert result["skills_saved"] == ["stock"]
    assert result["usage"]["cost"] is None
    assert [x["status"] for x in json.loads(cli("lessons", "list", "--json").stdout)] == ["confirmed"]
    reuse = code("from stock import stock\nprint(stock('stock.txt'))")
    again = json.loads(cli("run", "Tell me our stock level.", *flags, *playing(reuse, "42")).stdout)
    assert again["skills_used"] == ["stock"]
    assert again["lessons_used"][0]["text"] == provider.critique


def test_standard_output_is_the_answer_alone_and_text_stays_text(playing, provider):
    provider.critique = f"Avoid {MARKUP}."
    action = code(f"print('\\x1b]0;x\\x07\\udc80 日本語'); raise ValueError({MARKUP!r})")
    result = cli("run", "-", *playing(action, MARKUP), stdin=MARKUP, env={"PYTHONIOENCODING": "cp1252"})
    assert (result.returncode, result.stdout) == (0, MARKUP + "\n")
    assert f"ValueError: {MARKUP}" in result.stderr
    assert f"Avoid {MARKUP}" in result.stderr
    assert "\x1b" not in result.stderr


def test_events_stream_as_json_lines(playing):
    lines = cli("run", "Go.", "--events", *playing(code("print(1)"), "Done.")).stdout.splitlines()
    kinds = [json.loads(line)["type"] for line in lines]
    assert (kinds[0], kinds[-1]) == ("TurnStarted", "TurnFinished")
    assert "OutputChunk" in kinds


@pytest.mark.parametrize(
    ("flags", "replies", "status", "exit_status"),
    [
        (["--check", "false", "--attempts", "1"], ["Done."], "failed", 1),
        (["--max-steps", "1"], [code("1"), code("2")], "limit", 1),
        (["--max-cost", "1"], ["Done."], "error", 2),
        ([], [Refuse(401)], "error", 3),
    ],
)
def test_exit_statuses(playing, flags, replies, status, exit_status):
    result = cli("run", "Go.", "--json", *flags, *playing(*replies))
    assert (json.loads(result.stdout)["status"], result.returncode) == (status, exit_status)
    assert "Traceback" not in result.stderr


def test_an_interrupt_exits_with_130(playing, files):
    flags = playing(code("open('go', 'w'); __import__('time').sleep(60)"))
    with subprocess.Popen([*PROGRAM, "run", "Go.", "--json", *flags], stdout=subprocess.PIPE) as process:
        wait_until((files / "go").exists)
        process.send_signal(signal.SIGINT)
        assert json.loads(process.communicate()[0])["status"] == "error"
        assert process.returncode == 130


@pytest.mark.parametrize(
    ("words", "cause", "exit_status"),
    [
        (["run", "Go.", "--model-name", "nobody/x"], "Unknown model", 2),
        (["run", "Go.", "--model-name", "anthropic/x"], "ANTHROPIC_API_KEY", 2),
        (["run", "Go.", "--workdir", "absent"], "does not exist", 2),
        (["run", " "], "empty", 2),
        (["run", "Go.", "--sandbox", "docker"], "--sandbox native", 3),
        (["run", "Go.", "--max-step", "3"], "Did you mean --max-steps", 2),
        (["run", "Go.", "--strategy", "wish"], "no strategy", 2),
        (["run", "Go.", "--continue"], "no session yet", 2),
        (["run", "sum", "it"], "quotes", 2),
        (["sum it"], 'run "TASK"', 2),
        (["lessons", "show", "3"], "no lesson 3", 2),
    ],
)
def test_bad_input_gets_a_line_or_two_and_leaves_nothing(here, provider, words, cause, exit_status):
    model = {} if "--model-name" in words else {"FREEACT_MODEL_NAME": "openai/x", "FREEACT_BASE_URL": provider.url}
    result = cli(*words, env={"DOCKER_HOST": f"unix://{here}/absent", **model})
    assert result.returncode == exit_status
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) <= 2
    assert not list(here.iterdir())


def test_a_strategy_is_loaded_from_the_users_module(playing, here):
    (here / "mine.py").write_text(
        "from freeact_reflexion import ResetStrategy, Verdict\n"
        "class Easy(ResetStrategy):\n    async def verify(self, attempt): return Verdict('verified')"
    )
    assert "verified by the strategy" in cli("run", "Go.", "--strategy", "mine:Easy", *playing("Done.")).stderr


def test_a_module_and_an_extension_reach_the_system_prompt(playing, provider, here):
    (here / "more.txt").write_text("Answer in Welsh.", encoding="utf-16")
    cli("run", "Go.", "--skill-modules", "colorsys", "--system-extension", "more.txt", *playing("Iawn."))
    system = provider.actions[0]["messages"][0]["content"]
    assert "def rgb_to_hsv" in system
    assert system.endswith("Answer in Welsh.")


@pytest.mark.parametrize("rest", ["2,Say two\n3,Say three\n", '2,"Say two"\n', ""])
def test_a_batch_with_a_quote_that_never_closes_is_refused(playing, provider, here, rest):
    (here / "tasks.csv").write_text(f'id,task\n0,"Say\nnothing"\n1,"Say one\n{rest}')
    result = cli("run", "--batch", "tasks.csv", *playing("Done."))
    assert "The quote that opens in line 4 of tasks.csv is not closed" in result.stderr
    assert (result.returncode, provider.actions) == (2, [])


def test_a_batch_resumes_with_only_what_is_left(playing, provider, here):
    (here / "tasks.csv").write_text("id;task\n1;Say one\n2;Say two\n3;Say three\n")

    def last_line(body):
        return body["messages"][-1]["content"].splitlines()[-1]

    def model(broken):
        return lambda body: Refuse(400) if broken in str(body) else last_line(body).upper()

    assert cli("run", "--batch", "tasks.csv", *playing(model("Say two"))).returncode == 3
    again = cli("run", "--batch", "tasks.csv", "--json", *playing(model("nothing at all")))
    assert [row["answer"] for row in json.loads(again.stdout)] == ["SAY ONE", "SAY TWO", "SAY THREE"]
    assert again.returncode == 0
    assert len(provider.actions) == 4
    checked = cli(
        "run", "--batch", "tasks.csv", "--check", "false", "--attempts", "1", *playing(model("nothing at all"))
    )
    assert "3 failed" in checked.stderr


def test_lessons_are_taught_shared_and_forgotten():
    cli("lessons", "add", "Prices are in cents.")
    cli("lessons", "export", "--output", "shared.json")
    assert cli("lessons", "forget", "1").returncode == 0
    assert cli("lessons", "list", "--json").stdout == "[]\n"
    assert "1 new lesson" in cli("lessons", "import", "shared.json").stdout
    assert "(taught): Prices are in cents." in cli("lessons", "show", "2").stdout


def test_doctor_says_how_to_mend_what_is_missing(native, provider, here):
    result = cli("doctor", "--json", *provider.play(""), env={"DOCKER_HOST": f"unix://{here}/absent"})
    report = json.loads(result.stdout)
    assert result.returncode == 0
    assert report["native"]["ok"]
    assert report["workspace"]["ok"]
    assert not report["docker"]["ok"]
    assert "DOCKER_HOST" in report["docker"]["detail"]


@pytest.mark.parametrize("change", [["--model-name", "openai/b"], ["--temperature", "0"]])
def test_a_batch_is_done_again_with_other_settings(playing, provider, here, change):
    (here / "tasks.txt").write_text("Go.")
    flags = playing("First.", "Second.")
    runs = [cli("run", "--batch", "tasks.txt", "--json", *flags, *more) for more in ([], [], change)]
    assert [json.loads(run.stdout)[0]["answer"] for run in runs] == ["First.", "First.", "Second."]


def test_a_served_model_can_be_coached_as_a_small_one(playing, provider):
    assert cli("run", "Hi.", "--small", "on", *playing("Hello.")).stdout == "Hello.\n"
    assert "notes.txt" in json.dumps(provider.actions[0])


def test_the_chat_keeps_no_lesson_while_memory_is_off(playing):
    result = cli("--no-memory", *playing("Hello."), stdin="/remember Be kind.\n")
    assert "Memory is switched off" in result.stdout + result.stderr
    assert cli("lessons", "list", "--json").stdout == "[]\n"


def test_a_higher_limit_redoes_only_the_tasks_that_met_it(playing, provider, here):
    (here / "tasks.txt").write_text("Quick.\nSlow.")

    def model(body):
        return (
            code(f"print({len(body['messages'])})") if "Slow." in str(body) and len(body["messages"]) < 6 else "Done."
        )

    for steps, statuses, calls in (
        ("1", "unverified limit", 3),
        ("1", "unverified limit", 3),
        ("5", "unverified unverified", 6),
    ):
        run = cli("run", "--batch", "tasks.txt", "--json", "--no-skills", "--max-steps", steps, *playing(model))
        assert [row["status"] for row in json.loads(run.stdout)] == statuses.split()
        assert len(provider.actions) == calls


def test_a_workspace_that_another_command_began_is_kept_out_of_git(playing, here):
    cli("lessons", "add", "Be kind.")
    cli("run", "Hi.", *playing("Hello."))
    assert (here / "workspace/.gitignore").read_text() == "*\n"


@pytest.mark.parametrize(("terminal", "lines"), [(True, 2), (False, 1)])
def test_a_table_wraps_its_last_column_in_a_terminal_only(capsys, monkeypatch, terminal, lines):
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setattr("sys.stdout.isatty", lambda: terminal)
    print_table([(1, "word " * 10)], "")
    assert [line[:7] for line in capsys.readouterr().out.splitlines()] == ["1  word", "   word"][:lines]
