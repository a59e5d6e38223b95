"""The chat in a real pseudo-terminal, read through a terminal emulator."""

import contextlib
import json
import time

import pytest
from PIL import Image
from support import PROGRAM, cli, code
from support.provider import Refuse, Say
from support.terminal import Terminal


@pytest.fixture
def chat(playing):
    with contextlib.ExitStack() as exits:

        def open_chat(*replies, flags=(), **options):
            terminal = Terminal([*PROGRAM, *playing(*replies), *flags], **options)
            exits.callback(terminal.process.close, force=True)
            return terminal

        yield open_chat


@pytest.mark.parametrize("columns", [30, 80, 160])
def test_a_turn_is_shown_and_ctrl_d_says_how_to_resume(chat, columns):
    terminal = chat(code("print('[red]x'); 1/0"), "It is **bold** <b>.", columns=columns)
    terminal.say("Go.", "unverified")
    assert all(text in terminal.text for text in ("│ [red]x", "ZeroDivisionError", "Lesson 1", "It is bold <b>."))
    terminal.at_prompt()
    terminal.process.sendeof()
    terminal.sees("To go on later")
    assert terminal.process.wait() == 0


def test_the_commands(chat, files, here, provider):
    work = code("def twice(n):\n    return 2 * n\nx = twice(4); open('a.txt', 'w').write('hello'); print(x)")
    terminal = chat(work, "Eight.", "Again.")
    for typed, shown in [
        ("/help", "/remember"),
        ("Double four.", "Changed: a.txt"),
        ("/vars", "x: the int 8"),
        ("/diff", "+hello"),
        ("/good", "now verified"),
        ("/skills", "twice (verified)"),
        ("/save", "already the skill twice"),
        ("/undo", "Undid"),
        ("/vars", "No variables."),
        ("/redo", "Redid"),
        ("/bad Too small.", "Noted."),
        ("/retry Use nine.", "Again."),
        ("/remember Prices are net.", "Added lesson"),
        ("/lessons", "(taught): Prices are net."),
        ("/cost", "This session:"),
        ("/model openai/other", "The model is openai/other"),
        ("/export out.md", "Wrote out.md"),
        ("/udno", "Did you mean /undo?"),
        ("/clear", "new session"),
    ]:
        terminal.say(typed, shown)
    assert not (files / "a.txt").exists()
    assert "Double four." in (here / "out.md").read_text()
    assert "Use nine." in json.dumps(provider.actions[-1])
    assert "Too small." in json.dumps(provider.actions[-1])


def test_ctrl_c_stops_a_reply_an_action_and_a_critique_and_no_error_ends_the_chat(chat, provider):
    provider.critique = Say("slow " * 900, pause=0.1)
    sleep = code("x = 6; print('be' + 'gun'); __import__('time').sleep(60)")
    terminal = chat(Say("ramble " * 900, pause=0.1), sleep, code("1/0"), Refuse(401), code("x * 7"), "Done.")
    for number, sign in enumerate(["ramble", "begun", "ZeroDivisionError"], 1):
        terminal.say("Go.", sign)
        terminal.process.sendintr()
        terminal.sees("interrupted,", number)
    terminal.say("Go.", "rejected the key")
    terminal.say("Go.", "│ 42")
    assert "│ begun" in terminal.text
    assert "Lesson" not in terminal.text


def test_a_retry_keeps_the_correction_and_the_image(playing, provider, here):
    Image.new("RGB", (9, 9)).save(here / "a.png")
    typed = "/tmp has @a.png\n/bad You forgot VAT\n/undo 3\n/retry\n"
    shown = cli(*playing("One.", "Two."), "--vision", "on", "--no-memory", stdin=typed).stdout
    last = json.dumps(provider.actions[1])
    assert "VAT" in last
    assert "data:image" in last
    assert "One." not in last
    assert "/undo takes nothing" in shown


def test_a_paste_is_one_message(chat, provider):
    chat("Got it.").say("\x1b[200~fix this:\ny\n/exit\x1b[201~", "Got it.")
    assert provider.actions[0]["messages"][-1]["content"].endswith("\n\nfix this:\ny\n/exit")


def test_stray_and_pasted_keys_approve_nothing(chat, files, provider):
    action = Say(code="open('ran', 'w').close()", pause=0.05)
    terminal = chat(action, action, "Done.", flags=["--sandbox", "none"])
    terminal.say("Go.\ry", "Run this?")
    for number, keys in enumerate(["why\r", "\x1b[200~y\n\x1b[201~\r", "n too risky\r"], 2):
        terminal.process.send(keys)
        terminal.sees("Run this?", number)
    assert not (files / "ran").exists()
    assert "too risky" in json.dumps(provider.actions[1])
    terminal.process.send("e\r")
    terminal.sees("Enter runs it")
    terminal.process.send("; print('ed' + 'ited')\r")
    terminal.sees("│ edited")
    assert (files / "ran").exists()


def test_the_user_can_be_the_verifier(chat):
    terminal = chat("Five.", "Four.", flags=["--confirm"])
    terminal.say("Two and two?", "Is that right?")
    terminal.process.send("n count again\r")
    terminal.sees("Is that right?", 2)
    terminal.process.send("y\r")
    terminal.sees("verified by the user")


def test_a_long_block_appears_once_and_escapes_take_no_effect(chat):
    block = "\n".join(f"v{n}_ = 0" for n in range(200)) + "\nprint('\\x1b]0;hacked\\x07\\x1b[2J')"
    terminal = chat(code(block), "Done \x1b]0;hacked\x07.", NO_COLOR="1")
    terminal.say("Go.", "unverified")
    assert [terminal.text.count(f"v{n}_") for n in range(200)] == [1] * 200
    assert terminal.screen.title == ""
    assert not any(b"\x1b[3%dm" % n in terminal.raw for n in range(8))


def test_a_file_is_completed_and_handed_over_and_history_is_kept(chat, here, files, provider):
    Image.new("RGB", (9, 9)).save(here / "my chart.png")
    terminal = chat("Seen.", "Twice.", flags=["--vision", "on"])
    terminal.at_prompt()
    terminal.process.send("Look at @my")
    terminal.sees("my chart.png")
    terminal.process.send("\t")
    terminal.sees("@my\\ chart.png")
    terminal.process.send("\r")
    terminal.sees("unverified")
    assert (files / "my chart.png").exists()
    assert "data:image/png" in json.dumps(provider.actions[0])
    terminal.at_prompt()
    time.sleep(0.3)
    terminal.say("\x1b[A", "Twice.")


def test_a_plot_is_inline_where_the_terminal_can_and_always_a_path(chat):
    terminal = chat(code("from PIL import Image; Image.new('RGB', (9, 9))"), "Done.", TERM_PROGRAM="iTerm.app")
    terminal.say("Go.", "unverified")
    assert b"\x1b]1337;File=inline=1:iVBOR" in terminal.raw
    assert "Image saved" in terminal.text


def test_piped_chat_has_no_control_codes(playing):
    result = cli(*playing(code("print(42)"), "Done."), stdin="Go.\n/cost\n")
    assert result.returncode == 0
    assert "42" in result.stdout
    assert "This session" in result.stdout
    assert "\x1b" not in result.stdout + result.stderr


def test_help_wraps_under_itself_and_a_report_is_written(chat, here):
    terminal = chat("It is **eight**.", columns=60)
    terminal.say("/help", "Ctrl-C")
    listed = terminal.text.partition("> /help\n")[2].partition("@file")[0].splitlines()
    assert [line for line in listed if not line.startswith(("/", " " * 11))] == []
    terminal.say("/report", "nothing to report yet")
    terminal.say("Go.", "unverified")
    terminal.say("/report out.html", "Wrote out.html")
    assert "<strong>eight</strong>" in (here / "out.html").read_text("utf-8")
