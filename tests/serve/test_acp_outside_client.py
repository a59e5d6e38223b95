"""The manual's example, with acpx: a client that other people wrote. `.ci/acp-client` installs it."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from support import ROOT, code, need
from support.provider import KEY

PROGRAMS = ROOT / ".venv/acp-client/node_modules/.bin"
PAGE = (ROOT / "docs/editors.md").read_text()


def test_the_manuals_example_runs_the_command_that_editors_are_given(provider, here, kind):
    need(not (PROGRAMS / "acpx").exists() and "run .ci/acp-client")
    words = shlex.split(re.search(r"(?m)^acpx .*", PAGE)[0])
    (entry,) = json.loads(re.search(r"(?s)```json\n(.*?)```", PAGE)[1])["agent_servers"].values()
    assert shlex.split(words[words.index("--agent") + 1]) == [entry["command"], *entry["args"]]

    (project := here / "project").mkdir()
    (project / "sales.csv").write_text("revenue\n10\n32\n")
    work = "total = sum(map(int, open('sales.csv').readlines()[1:]))\nprint(total, file=open('total.txt', 'w'))\ntotal"
    provider.play(code(work), "I wrote it down.")
    env = os.environ | {
        "PATH": os.pathsep.join([str(PROGRAMS), str(Path(sys.executable).parent), os.environ["PATH"]]),
        "HOME": str(here),
        "OPENAI_API_KEY": KEY,
        "FREEACT_MODEL_NAME": "openai/test",
        "FREEACT_BASE_URL": f"{provider.url}/v1",
        "FREEACT_SANDBOX": kind,
    }
    done = subprocess.run(words, env=env, cwd=project, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (project / "total.txt").read_text() == "42\n"
    for part in (
        "session/request_permission",
        "Changed 1 file (completed)",
        "I wrote it down.",
        "> unverified, 1 step",
    ):
        assert part in done.stdout
    assert done.stdout.rstrip().endswith("[done] end_turn")
