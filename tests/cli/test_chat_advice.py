"""What the chat says of the next step."""

import shlex

import pytest
from support import cli, code

TOTAL = """def total(path, encoding='ascii', *, factor):
    return int(open(path, encoding=encoding).read()) * int(factor)
"""
RULE = "Staff orders never count."


@pytest.mark.parametrize("flags", [[], ["--workdir", "my data"], ["--workdir", "my data", "--workspace-path", "w"]])
def test_the_command_that_is_shown_for_a_saved_skill_runs_it(provider, kind, here, files, flags):
    (folder := here / "my data" if flags else files).mkdir(exist_ok=True)
    (folder / "a.txt").write_text("2")
    (folder / "b.txt").write_text("5")
    model = provider.play(code("print(int(open('a.txt').read()) * 3)"), "6")
    provider.critique = code(TOTAL + "print(total('a.txt', factor=3))")
    chat = cli("--sandbox", kind, *flags, *model, stdin="Triple a.txt.\n/save total")
    shown = " ".join((chat.stdout + chat.stderr).partition("To run it by itself:")[2].partition("To go on")[0].split())
    assert shown == shlex.join(["freeact-reflexion", "skills", "run", "total", "PATH", "--factor=FACTOR", *flags])
    words = shlex.split(shown.replace("PATH", "b.txt").replace("FACTOR", "4"))[1:]
    assert cli(*words, "--sandbox", kind).stdout == "20\n"


@pytest.mark.parametrize(
    ("flags", "typed", "offers"),
    [
        (["--small", "on"], f"{RULE}\n{RULE}", 1),
        (["--small", "on"], "Who never ordered?", 0),
        (["--small", "on", "--no-memory"], RULE, 0),
        (["--small", "off"], RULE, 0),
    ],
)
def test_a_rule_that_a_small_model_cannot_keep_is_pointed_out_once(provider, kind, flags, typed, offers):
    chat = cli("--sandbox", kind, *flags, *provider.play(lambda body: "Noted."), stdin=typed)
    assert chat.returncode == 0
    assert (chat.stdout + chat.stderr).count("keeps no rule by itself") == offers
