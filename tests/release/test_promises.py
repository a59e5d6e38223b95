"""Today's surface holds all of every release's, and so does what programs stored.

Each numbered folder has the snapshots and the examples of one release. They never change.
"""

import hashlib
import re
from pathlib import Path

import pytest
from support import cli, code

from freeact_reflexion import Message, Note, Request, ScriptedModel
from freeact_reflexion import events as e
from freeact_reflexion.evaluation.cache import CachedModel
from freeact_reflexion.sessions import records
from freeact_reflexion.skills.replays import output_digest

HERE = Path(__file__).parent
RELEASES = {"1": "b49be91e88e8a8aa", "2": "b85e3c148e34e411"}


def lines_of(folder, name):
    return (folder / name).read_text().splitlines()


def subject(line):
    """A class of options has one line for its name, and one with a colon for its keys."""
    return re.match("[^(:]*:?", line)[0]


def parameters(line):
    """Those that can be given by position, in order, and those that cannot."""
    inside = re.sub(r"\([^()]*\)", lambda group: group[0].replace(",", ";"), line.partition("(")[2][:-1])
    positional, _, keywords = re.sub(r"(^|, )(?=\*\*)|(^|, )\*(, |$)", "|", inside).partition("|")
    return [p for p in positional.split(", ") if p], {p for p in re.split(r", |\|", keywords) if p}


def still_takes(old, new):
    (old_positional, old_keywords), (positional, keywords) = parameters(old), parameters(new)
    added = {*positional, *keywords} - {*old_positional, *old_keywords}
    return (
        positional[: len(old_positional)] == old_positional
        and old_keywords <= {*positional, *keywords}
        and all("=" in parameter or parameter.startswith("*") for parameter in added)
    )


@pytest.mark.parametrize(
    ("new", "is_kept"),
    [
        ("f(a, b=(1, 2), more=0, *, c=3, d=None)", True),
        ("f(a, *, c=3)", False),
        ("f(b=(1, 2), a, *, c=3)", False),
        ("f(a, b=(1, 2), *, c=4)", False),
        ("f(a, b=(1, 2), *, c=3, required)", False),
    ],
)
def test_only_an_added_optional_argument_keeps_a_signature(new, is_kept):
    assert still_takes("f(a, b=(1, 2), *, c=3)", new) == is_kept


@pytest.mark.parametrize("release", RELEASES)
def test_a_releases_files_are_frozen(release):
    paths = sorted(p for p in (HERE / release).rglob("*") if p.is_file() and "__pycache__" not in p.parts)
    assert hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16] == RELEASES[release]


@pytest.mark.parametrize("release", RELEASES)
def test_every_released_name_signature_flag_and_field_is_still_there(release):
    """test_surface.py makes sure that today's snapshots are true."""
    assert set(lines_of(HERE / release, "json.txt")) <= set(lines_of(HERE, "json.txt"))
    for name in ("python.txt", "commands.txt"):
        today = {subject(line): line for line in lines_of(HERE, name)}
        for line in lines_of(HERE / release, name):
            new = today[subject(line)]
            assert still_takes(line, new) if "(" in line else set(line.split()) <= set(new.split()), line


def test_every_event_has_a_stored_name():
    kinds = {kind for kind in vars(e).values() if isinstance(kind, type) and issubclass(kind, e.Event)} - {e.Event}
    assert kinds <= records.TYPE_NAMES.keys()


async def test_a_cached_reply_of_version_1_is_still_found(here):
    (here / "8ad5b9ced4888a754203fbf7974d127b-0.json").write_text('["Kept.", {}]')
    request = Request("System.", (Message("user", "Go.", notes=(Note("a", "b"),)),))
    assert (await anext(CachedModel(ScriptedModel([]), here, "scope").stream(request))).text == "Kept."


async def test_the_digest_of_a_skills_output_is_that_of_version_1(env):
    plot = "import matplotlib.pyplot as plt; plt.plot([1]); plt.show(); print(object()); print('x' * 9000)"
    result = await env.executor.execute(plot)
    as_before = re.sub(r"(?m)^\[Image saved: .*\]$", "[image]", result.text)
    wanted = hashlib.sha256(re.sub(r"0x[0-9a-f]{6,}|\S+\.log\]", "", as_before).strip().encode()).hexdigest()
    assert output_digest(result) == wanted
    logged = records.encode(e.ActionFinished(e.Step(1, code(plot), result)))
    del logged["step"]["result"]["remarks"]
    assert output_digest(records.decode(logged).step.result) == wanted


def test_a_copy_of_load_table_finds_its_helpers(kind, files):
    from freeact_reflexion.sandbox.guest import files as helpers
    from freeact_reflexion.sandbox.guest import tables

    assert tables.sniff("a;b\n1;2"[: helpers.SAMPLE_BYTES]).separator == ";"
    (files / "a.csv").write_text("a;b\n1;2\n")
    assert '"b": 2' in cli("skills", "run", "load_table", "a.csv", "--json", "--sandbox", kind).stdout
