"""A chat that is started with no folder named, from its first question to a resume."""

import json
from pathlib import Path

from support import PROGRAM, cli, code
from support.terminal import Terminal


def test_it_works_in_the_folder_keeps_its_state_apart_and_is_resumed_without_flags(backend, playing, provider, here):
    Path("sales.csv").write_text("amount\n5\n")
    Path(".env").write_text("OTHER_KEY=not-for-the-model\n")
    replies = code("open('total.txt', 'w').write(open('sales.csv').read()[-2])"), "Written.", "Still here."
    terminal = Terminal([*PROGRAM, *playing(*replies)], columns=300)
    if backend == "native":
        terminal.sees("Go on all the same?")
        assert str(here / ".env") in terminal.text
        terminal.process.send("y\r")
    terminal.sees(f"Working in {here}. Rules, skills and sessions are kept in ")
    terminal.say("/remember Amounts are in euros.", "a rule for this project")
    terminal.say("Total it.", "unverified")
    terminal.at_prompt()
    terminal.process.sendeof()
    assert terminal.process.wait() == 0
    assert {path.name for path in here.iterdir()} == {".env", "sales.csv", "total.txt"}
    assert json.loads(cli("lessons", "list", "--json").stdout)[0]["text"] == "Amounts are in euros."

    terminal = Terminal([*PROGRAM, "--continue"], columns=300)
    terminal.say("And now?", "Still here.")
    assert "Go on all the same?" not in terminal.text
    terminal.process.close(force=True)
    assert "Written." in json.dumps(provider.actions[-1])
