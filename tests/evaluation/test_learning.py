import json
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import cli, code

from freeact_reflexion.evaluation import table_questions
from freeact_reflexion.evaluation.learning import families, plan
from freeact_reflexion.evaluation.learning.families import ice_swing
from freeact_reflexion.evaluation.learning.family import Instance
from freeact_reflexion.evaluation.learning.grading import decimals_of, grade

TABLE = next(name for number in range(9) if plan.half_of(name := f"csv/{number}.csv") == "tuning")
SERVED = {
    table_questions.QUESTIONS: f'id\tutterance\tcontext\ttargetValue\nq\twhich is last?\t{TABLE}\tThe "Old" Mill\n',
    f"{table_questions.REPOSITORY}/{TABLE}": '"name"\n"Arcade"\n"The \\"Old\\" Mill"\n',
    ice_swing.FAMILY.table: "Date,Extent\n"
    + "".join(
        f"{year}-{month:02}-{day:02},{10 + month / 7 + day / 13 + year % 7 * month / 50:.3f}\n"
        for year in range(1982, 1987)
        for month in range(1, 13)
        for day in range(1, 28, 2)
    ),
}
SWING = """import pandas as pd
df = pd.read_csv({!r})
extent = df{}['Extent']{}
print(round(extent.max() - extent.min(), 2))"""
LAST = code("import pandas as pd\nprint(pd.read_csv('table.csv').name.iloc[-1])")


@pytest.fixture
def mirror(here, monkeypatch):
    for url, text in SERVED.items():
        file = here / "mirror" / url.split("/", 3)[3]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=here / "mirror")) as server:
        monkeypatch.setenv("XDG_CACHE_HOME", str(here / "cache"))
        monkeypatch.setenv("FREEACT_DATA_MIRROR", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield here / "mirror"
        server.shutdown()


def analyst(body):
    """Follows the user's rule if the request has it, and calls a skill if one is shown."""
    whole, last = json.dumps(body), str(body["messages"][-1]["content"])
    if output := re.match(r"Output:\n(.*)", last):
        return output[1]
    if "table.csv" in last:
        return LAST
    file = re.findall(r"sea_ice_\d+\.csv", last)[-1]
    if call := re.search(r"from (\w+) import (\w+)", whole):
        return code(f"{call[0]}\nprint({call[2]}({file!r}))")
    by_month = (".groupby(df['Date'].str[:7])", ".mean()") if "calendar month" in whole else ("", "")
    return code(SWING.format(file, *by_month))


def test_one_command_gets_its_data_states_the_cost_and_reports_both_parts(mirror, provider, kind, here):
    words = ["eval", "learning", "--half", "tuning", "--families", "Ice-Swing", "--sandbox", kind, "--output", "run"]
    words += [*provider.play(analyst), "--small", "on", "--price", "10,50"]
    provider.critique = 'The "Old" Mill'
    estimate = cli(*words, "--estimate")
    assert "about 48 calls" in estimate.stdout
    assert "about $1.92" in estimate.stdout
    assert not provider.bodies

    done = cli(*words, "--json")
    assert done.returncode == 0, done.stderr
    assert "about $1.92" in done.stderr
    questions, jobs = json.loads(done.stdout).values()
    assert (questions["solved"], questions["scored"]) == (1, 1)
    assert {arm: each["solved"] for arm, each in jobs["arms"].items()} == {"corrected": 3, "no-memory": 0, "told": 3}
    assert jobs["arms"]["no-memory"]["without_drift"]["silent"] == 3
    assert jobs["arms"]["told"]["with_drift"]["silent"] == 1
    assert jobs["arms"]["corrected"]["with_drift"]["silent"] == 0
    assert (jobs["skills_run"]["solved"], jobs["skills_run"]["with_drift"]["no_answer"]) == (3, 1)

    calls, again = len(provider.bodies), cli(*words)
    assert len(provider.bodies) == calls
    assert again.stdout == cli("eval", "report", "run").stdout == (here / "run/report.md").read_text()
    assert "Met: 0 in a turn, 0 with `skills run`" in again.stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--families", "rain"], "no family 'rain'"),
        (["--only", "jobs", "--sample", "3"], "Leave out --only"),
        (["--only", "jobs", "--families", "site-precipitation"], "Cannot download"),
        (["--only", "jobs", "--families", "ice-swing"], "Delete it"),
    ],
)
def test_what_is_wrong_is_said_before_any_call(mirror, provider, words, cause):
    next(mirror.rglob("seaice.csv")).write_text("<html>\nSign in\n</html>")
    done = cli("eval", "learning", "--half", "tuning", *words, *provider.play(analyst))
    assert (done.returncode, provider.bodies) == (2, [])
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("reply", "warned", "outcome"),
    [
        ("It is 1,204.50 for 2019.", False, "right"),
        ("1204.4999999", False, "right"),
        ("It is 1,204.51.", False, "silent"),
        ("It is 1,204.51.", True, "warned"),
        ("I cannot read sales_2019.csv.", False, "no answer"),
        (" ".join(map(str, [*range(9), 1204.5, *range(9)])), False, "silent"),
    ],
)
def test_a_reply_is_graded_by_the_figures_at_its_ends(reply, warned, outcome):
    instances = [Instance("Total sales_2019.csv.", "sales_2019.csv", b"", truth, 0) for truth in (1204.5, 7.25)]
    assert grade(reply, instances[0], decimals_of(instances), warned) == outcome


def test_no_family_is_in_both_halves():
    names = [family.name for family in (*families.TUNING, *families.REPORTED)]
    assert len(set(names)) == len(names) == 11
