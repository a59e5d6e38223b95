"""The tutorial's commands, with its model's code, print what its page shows."""

import re
import shlex
import shutil
import textwrap

from support import ROOT, cli, code

PAGE = (ROOT / "docs/tutorial.md").read_text()
COMMANDS = re.split(r"(?m)^\$ freeact-reflexion ", "".join(re.findall(r"(?s)```text\n(.*?)```", PAGE)))[1:]


def test_a_job_of_four_turns_runs_stops_at_drift_is_repaired_and_is_right_for_three_months(provider, here, kind):
    shutil.copytree(ROOT / "examples/orders", here / "orders")
    for passage in COMMANDS:
        command, _, shown = passage.partition("\n")
        words, has_model = shlex.split(command), "skills" not in command or "--repair" in command
        blocks = re.findall(r"(?m)^  .*\n(?:(?:  .*)?\n)*", shown) if has_model else []
        actions = [code(textwrap.dedent(block).strip()) for block in blocks]
        model = provider.play(*(reply for action in actions for reply in (action, "Done."))) if actions else []
        calls = len(provider.bodies)
        result = cli(*words, "--sandbox", kind, *model, stdin="\n".join(re.findall(r"(?m)^> (.*)", shown)))
        printed = " ".join((result.stdout + result.stderr).split())
        for line in re.findall(r"(?m)^[^ >\n].*", shown):
            assert " ".join(line.split()) in printed
        assert has_model or result.stdout + result.stderr == shown
        assert result.returncode == ("stopped" in shown)
        assert actions or len(provider.bodies) == calls
        assert not ("stopped" in shown and (here / "orders/report-march.csv").exists())
    reports = {path.name: path.read_text().split()[1:] for path in here.glob("orders/report-*")}
    assert reports == {
        "report-january.csv": ["East,2460", "North,1100", "South,1650"],
        "report-february.csv": ["East,850", "North,1920", "South,1360"],
        "report-march.csv": ["East,1630.0", "North,1530.0", "South,1280.0"],
    }
    assert [path.name for path in here.glob("workspace/skills/[!.]*")] == ["revenue-report"]
