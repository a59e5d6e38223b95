"""`skills run --repair` when the model does not simply get it right. The tutorial's test has the case where it does."""

import json

import pytest
from support import cli, code

from freeact_reflexion import CodeActAgent, ScriptedModel, execution_environment

READ = "import csv\ndef net(path, price=1):\n    rows = csv.DictReader(open(path))\n"
NET = READ + "    return price * sum(int(r['amount']) for r in rows if r['status'] != 'refunded')\n"
REPAIRED = NET.replace("!= 'refunded'", "not in ('refunded', 'TOTAL')")
ONLY_FOR_MAY = NET.replace("'refunded'", "'TOTAL'")
CALL = "print(net('may.csv'))"
MAY = "status,amount\npaid,70\npaid,20\nTOTAL,90\n"


@pytest.fixture
async def run(files, kind):
    (files / "april.csv").write_text("status,amount\npaid,100\npaid,50\nrefunded,30\n")
    (files / "may.csv").write_text(MAY)
    async with execution_environment(sandbox=kind) as env:
        agent = CodeActAgent(ScriptedModel([code(NET + "print(net('april.csv'))"), "150"]), env.executor)
        await agent.run("Net of april.csv", check="true").response()
    return lambda *words: cli("skills", "run", "net", "--sandbox", kind, *words)


def reply_of(result):
    assert result.stdout, result.stderr
    reply = json.loads(result.stdout)
    return result.returncode, reply["status"], reply["value"], reply["repaired"]


async def test_code_that_breaks_a_stored_case_is_sent_back_and_what_the_model_wrote_is_undone(run, provider, files):
    mess = "open('notes.txt', 'w').write('x')"
    replies = code(mess), code(ONLY_FOR_MAY + CALL), "Done.", code(REPAIRED + CALL), "Done."
    result = run("may.csv", "--repair", "--json", *provider.play(*replies))
    assert reply_of(result) == (0, "ok", 90, 2)
    assert "was 150, is now 180" in json.dumps(provider.bodies[-1])
    assert {path.name: path.read_text() for path in files.glob("[mn]*")} == {"may.csv": MAY}
    assert "Version 2 is unverified" in run("april.csv").stderr


async def test_a_model_that_will_not_guess_leaves_the_skill_as_it_is(run, provider):
    result = run("may.csv", "--repair", "--json", *provider.play("You have to say whether TOTAL counts."))
    assert reply_of(result) == (1, "drift", None, None)
    assert "whether TOTAL counts" in result.stderr
    assert "net was not repaired" in result.stderr


async def test_the_model_is_shown_the_whole_of_each_earlier_call(run, provider, here):
    stored = here / "workspace/skills/net/tests/replays.json"
    call = "total = net('april.csv')\nprint(total)"
    cases = json.loads(stored.read_text())
    cases["replays"][0]["call"] = f"from net import net\n{call}"
    stored.write_text(json.dumps(cases))
    run("may.csv", "--repair", *provider.play("I cannot tell."))
    assert json.dumps(code(call))[1:-1] in json.dumps(provider.bodies[0])


async def test_a_missing_file_is_reported_with_the_folder_that_was_searched(run, files):
    assert f"The working folder is {files}. To choose another, add --workdir." in run("june.csv").stderr


async def test_a_repair_stands_while_a_chat_is_open_on_the_folder(run, provider, agent):
    await agent(code("print(1)"), "Hello.").run("Hello").response()
    result = run("may.csv", "--repair", "--json", *provider.play(code(REPAIRED + CALL), "Done."))
    assert reply_of(result) == (0, "ok", 90, 2)
    assert "Another session is working" in result.stderr


async def test_no_model_is_called_for_a_usual_input_or_a_mistyped_path(run, provider):
    assert reply_of(run("april.csv", "--repair", "--json", *provider.play("Unused."))) == (0, "ok", 150, None)
    assert reply_of(run("mya.csv", "--repair", "--json", *provider.play("Unused."))) == (1, "error", None, None)
    assert provider.bodies == []


async def test_without_repair_a_models_flag_is_the_skills_own_parameter(run):
    assert run("april.csv", "--price", "2").stdout == "300\n"


def test_without_repair_python_and_setup_are_the_skills_own_parameters(kind, here):
    assert cli("skills", "new", "label").returncode == 0
    (module,) = here.glob("workspace/skills/label/scripts/label.py")
    module.write_text("def label(python, setup):\n    return f'{python} {setup}'\n")
    result = cli("skills", "run", "label", "--sandbox", kind, "--python", "new", "--setup", "quick")
    assert result.stdout == "new quick\n", result.stderr
