"""Variables over an undo where a fork cannot go on, and over a restart."""

import asyncio
import contextlib
import importlib.util
import shutil
from pathlib import Path

import pytest
from support import asked, code, events_of, of_kind, stored_text

from freeact_reflexion import CodeActAgent, ScriptedModel, execution_environment
from freeact_reflexion.checkpoints import saved_variables
from freeact_reflexion.events import Notice
from freeact_reflexion.sandbox import kernels

SECRET = "sk-9fQ2mXv7Lp0Zr4Tb8Yc1Wd6K"
THREAD = "import threading, time; threading.Thread(target=time.sleep, args=[99], daemon=True).start()\n"

LIBRARIES = """
import sys; sys.path.append('lent')
import duckdb, pandas as pd, polars as pl
from sklearn.cluster import KMeans
frame = pd.DataFrame({'n': pd.array([1, 2], dtype='Int64'), 'city': ['Oslo', 'Rome']})
renamed, city = frame.rename(columns=str.upper), frame['city']
model = KMeans(2, n_init=1).fit([[0], [1], [9]])
connection = duckdb.connect(); total = connection.sql('select sum(n) from frame').fetchall()
chunked = pl.concat([pl.DataFrame({'k': [1, 2]})] * 300, rechunk=False); column = chunked['k']
"""
USE_LIBRARIES = """
renamed.iloc[0, 0] = 7; city.iloc[0] = 'Bern'
print(frame.iloc[0].tolist() == [1, 'Oslo'], len(set(model.fit_predict([[0], [1], [9]]))), total, column.sum())
print(chunked.group_by('k').len().height, duckdb.sql('select 1').fetchall(), 'later' in globals())
"""

DEFINITIONS = """
import dataclasses, decimal, enum, functools, os, random, xml.dom.minidom
from collections import defaultdict
open('rates.py', 'w').write('VAT = 0.2')
from rates import VAT
class Kind(enum.Enum): SALE = 1
@dataclasses.dataclass
class Order:
    amount: int
    def total(self): return self.amount * rate
class Rush(Order):
    def total(self): return super().total() + 1
@functools.cache
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
rate, kind, orders = 2, Kind.SALE, [Rush(10)]
same, first, counts = orders, orders[0], defaultdict(lambda: rate)
random.seed(1); decimal.getcontext().prec = 3; os.environ['REGION'] = 'north'
with open('closed.txt', 'w') as closed: closed.write('kept')
writing = open('open.txt', 'w'); writing.write('kept'); writing.flush()
class Report:
    def __reduce__(self): return open, ('closed.txt', 'w')
report = Report()
"""
USE_DEFINITIONS = """
rate = 3
print(first.total(), isinstance(first, Order), same is orders, first is orders[0], kind is Kind.SALE, counts[0], VAT)
print(fib(20), round(random.random(), 3), decimal.Decimal(1) / 3, os.environ['REGION'], xml.dom.minidom.__name__)
"""


@pytest.fixture
def process(kind):
    """Stands for one run of the program. Its agent plays each action as a turn."""

    @contextlib.asynccontextmanager
    async def run(*actions, session=None, **options):
        async with execution_environment(sandbox=kind, **options) as env:
            replies = [reply for action in actions for reply in (code(action), "Done.")]
            model = ScriptedModel([*replies, "Done."])
            worker = CodeActAgent(model, env.executor, session=session, reflect=False, memory=False, skills=False)
            for _ in actions:
                (step,) = (await worker.run("Go.").response()).steps
                assert step.result.status == "ok", step.result.text
            yield worker

    return run


async def shown(worker, source):
    return (await worker.executor.execute(source)).text


async def resumed(worker):
    return " ".join(notice.text for notice in await worker.resume())


def saved(here):
    (folder,) = here.glob("workspace/sessions/*.variables")
    return folder


async def test_an_undo_keeps_variables_beside_scikit_learn_duckdb_and_polars(backend, process):
    packages = Path(importlib.util.find_spec("polars").origin).parents[1].resolve()  # The image has no polars.
    async with process(mounts=[f"{packages}:ro"]) as worker:
        first = LIBRARIES.replace("'lent'", repr(worker.executor.guest_path(packages)))
        worker.model = ScriptedModel([code(first), "a", code("frame['n'] = 0; del model; later = 1"), "b"])
        for _ in range(2):
            assert (await worker.run("Go.").response()).steps[0].result.failure is None
        restored = await worker.undo()
        assert restored.variables
        assert restored.problems == (
            "These variables could not be brought back: connection (cannot pickle 'DuckDBPyConnection' object).",
        )
        assert (await shown(worker, USE_LIBRARIES)).splitlines()[-2:] == ["True 2 [(3,)] 900", "2 [(1,)] False"]


async def test_a_retry_starts_from_the_variables_as_they_were_beside_a_thread(process):
    async with process(THREAD + "rows = [1]") as worker:
        worker.model = ScriptedModel([code("rows.append(2)"), "wrong", code("rows"), "right"])
        response = await worker.run("Go.", check="grep right", strategy="retry").response()
        assert response.status == "verified"
        assert response.steps[-1].result.text == "[1]"


async def test_a_value_that_hangs_or_crashes_costs_no_other(process):
    awkward = """
import os
lock = threading.Lock(); lock.acquire()
class Hangs:
    def __reduce__(self): lock.acquire()
class Crashes:
    def __reduce__(self): os._exit(1)
class CrashesLater:
    def __reduce__(self): return os._exit, (1,)
hangs, crashes, later, last = Hangs(), Crashes(), CrashesLater(), [1]
"""
    async with process() as worker:
        await worker.executor.execute(THREAD + awkward)
        (problem,) = (await worker.executor.restore(await worker.executor.checkpoint("then"))).problems
        assert "hangs, crashes (pickling it hangs or crashes); later (loading it hangs or crashes)" in problem
        assert await shown(worker, "last") == "[1]"


async def test_a_resumed_session_has_its_variables_imports_and_functions(backend, process, files):
    async with process(DEFINITIONS):
        pass
    async with process(session="last") as worker:
        (notice,) = of_kind(await events_of(worker.run("Go on.")), Notice)
        assert "are back: Kind, Order, Report, Rush, VAT, closed, counts," in notice.text
        assert "back: writing (an open file); report (PermissionError: loading it would change closed" in notice.text
        assert notice.text in asked(worker.model)[0]
        assert await shown(worker, USE_DEFINITIONS) == (
            "31 True True True True 3 0.2\n6765 0.134 0.333 north xml.dom.minidom"
        )
        (files / "rates.py").write_text("VAT = 0.25")
        assert await shown(worker, "VAT") == "0.25"
    assert (files / "open.txt").read_text() == "kept"
    assert (files / "closed.txt").read_text() == "kept"


async def test_no_secret_is_saved_however_it_is_held_but_an_undo_keeps_it(process, here):
    holders = """
import os, types, numpy as np, pandas as pd
key = os.environ['API_TOKEN']
nested, raw, part = {'a': [('Bearer ' + key,)]}, key.encode(), key[4:20]
frame = pd.DataFrame({'n': range(50_000), 'token': ['none'] * 49_999 + [key]})
array, client = np.array([key]), types.SimpleNamespace(headers={'key': key})
def call(key=key): pass
os.environ['COPY'] = key
clean = frame.drop(columns='token')
"""
    async with process(THREAD + holders, "key = None", env={"API_TOKEN": SECRET}) as worker:
        assert (await worker.undo()).problems == ()
        assert await shown(worker, "key") == "'[secret API_TOKEN]'"
    assert SECRET[4:20] not in stored_text(here / "workspace").replace("\0", "")
    async with process(session="last") as worker:
        back, _, lost = (await resumed(worker)).partition("could not be brought back: ")
        assert "are back: clean, np, os, pd, threading, time, types." in back
        assert "it holds a secret" in lost
        assert await shown(worker, "len(clean), 'COPY' in os.environ") == "(50000, False)"


async def test_the_saved_variables_follow_an_undo_and_a_redo(process):
    async with process("x = 1", "x = 2", "x = 3; later = 1") as worker:
        await worker.undo()
    async with process(session="last") as worker:
        assert await resumed(worker) == "Variables, imports and functions are back: x."
        assert await shown(worker, "x") == "2"
        assert (await worker.undo()).problems == ()
        assert await shown(worker, "x") == "1"
        await worker.redo()
        assert await shown(worker, "x") == "2"
        for _ in range(2):
            await worker.undo()
    async with process(session="last") as worker:
        assert await resumed(worker) == "There are no variables."


async def test_an_undo_with_no_fork_takes_the_saved_copy(process, monkeypatch):
    monkeypatch.setattr(kernels, "MEMORY_SHARE", 0)
    async with process("x = 1", "x = 2") as worker:
        assert "the copy that was saved" in (await worker.undo()).problems[0]
        assert await shown(worker, "x") == "1"


async def test_what_is_over_the_limit_is_named_and_the_rest_is_saved(process, monkeypatch):
    monkeypatch.setattr(saved_variables, "MAX_SAVED_BYTES", 2**20)
    monkeypatch.setattr(saved_variables, "WAIT_SECONDS", 30)
    async with process() as worker:
        worker.model = ScriptedModel([code("large, small = bytes(2**21), [1]"), "Done."])
        (notice,) = of_kind(await events_of(worker.run("Go.")), Notice)
        assert notice.text == "A resumed session would lack large: only 1 MB of variables are saved."
    async with process(session="last") as worker:
        said = await resumed(worker)
        assert "are back: small." in said
        assert "large (beyond the limit of 1 MB in all)" in said


async def test_turns_go_on_while_a_large_value_is_saved_and_a_kill_then_costs_only_that(process, here, monkeypatch):
    store, stuck, go_on = saved_variables.SavedVariables._store_unless_secret, asyncio.Event(), asyncio.Event()

    async def slowly(self, dump, entry):
        if entry.name == "large":
            stuck.set()
            await go_on.wait()
        return await store(self, dump, entry)

    monkeypatch.setattr(saved_variables.SavedVariables, "_store_unless_secret", slowly)
    async with process("large, small = bytes(9 * 2**20), [1]") as worker:
        await stuck.wait()
        shutil.copytree(here / "workspace/sessions", here / "killed/sessions")
        assert (await worker.run("Go on.").response()).text == "Done."
        go_on.set()
    async with process(session="last", workspace_path="killed") as worker:
        said = await resumed(worker)
        assert "are back: small." in said
        assert "large (its save was cut off)" in said


async def test_a_damaged_or_missing_copy_is_reported_and_the_session_goes_on(process, here):
    async with process("one, two = 'first', 'second'"):
        pass
    (pickle,) = (path for path in saved(here).glob("*.pickle") if b"first" in path.read_bytes())
    pickle.write_bytes(pickle.read_bytes().replace(b"first", b"wrong"))
    async with process(session="last") as worker:
        assert "back: two. These variables could not be brought back: one (its saved copy" in await resumed(worker)
    shutil.rmtree(saved(here))  # The first release saved none.
    async with process(session="last") as worker:
        (notice,) = of_kind(await events_of(worker.run("Go on.")), Notice)
        assert notice.text == "All variables and imports are gone: no saved copy of them is kept."
        assert notice.text in asked(worker.model)[0]


async def test_pickles_from_a_sandbox_are_not_loaded_outside_one(process):
    async with process("x = 1"):
        pass
    async with execution_environment(sandbox="none", on_event=lambda event: None) as env:
        worker = CodeActAgent(ScriptedModel([]), env.executor, session="last")
        assert "are not loaded outside one" in await resumed(worker)
        assert "NameError" in await shown(worker, "x")
