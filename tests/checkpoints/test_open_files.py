"""A restore leaves alone what a program outside the sandbox is using, and treats a database as one thing."""

import contextlib
import sqlite3
import subprocess
import sys

import pytest
from support import asked, code

ADD_ROW = code(
    "import sqlite3\ndb = sqlite3.connect('shop.db')\ndb.execute('insert into t values (1)')\ndb.commit()\ndb.close()"
)
PROGRAM = """
import sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
for line in sys.stdin:
    print(db.execute(line).fetchall(), flush=True)
"""
ADD_2000 = (
    "with recursive n(i) as (select 1 union all select i + 1 from n where i < 2000) insert into t select i from n"
)


def make_database(path, mode):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute(f"pragma journal_mode={mode}")
        db.execute("create table t (n)")
        db.execute("insert into t values (0)")


def rows_in(path):
    with contextlib.closing(sqlite3.connect(path)) as db:
        assert db.execute("pragma integrity_check").fetchall() == [("ok",)]
        return db.execute("select count(*) from t").fetchone()[0]


@contextlib.contextmanager
def users_program(source, *arguments):
    """Gives a function that sends it a line, and returns the line that it answers."""
    command = [sys.executable, "-c", source, *map(str, arguments)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def ask(line):
            print(line, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        ask.kill = process.kill
        yield ask


@pytest.mark.parametrize("mode", ["wal", "delete"])
async def test_an_open_database_is_left_alone_until_it_is_closed(backend, agent, files, mode):
    make_database(files / "shop.db", mode)
    worker = agent(ADD_ROW, "Added.")
    with users_program(PROGRAM, files / "shop.db") as sql:
        sql("select * from t")
        await worker.run("Add a row.").response()
        sql(ADD_2000)
        restored = await worker.undo()
        assert restored.files == ()
        assert restored.problems[0].startswith("shop.db was not restored: python")
        assert restored.problems[-1] == "To finish, close those files, and then undo again."
        sql("insert into t values (1)")
        assert sql("select count(*) from t") == "[(2003,)]"
    assert rows_in(files / "shop.db") == 2003
    finished = await worker.undo()
    assert finished.problems == ()
    assert rows_in(files / "shop.db") == 1
    assert rows_in(finished.recovered / "shop.db") == 2003


async def test_the_embedding_programs_own_database_keeps_its_locks(backend, agent, files):
    make_database(files / "shop.db", "wal")
    with contextlib.closing(sqlite3.connect(files / "shop.db", isolation_level=None)) as db:
        db.execute("insert into t values (1)")
        worker = agent(ADD_ROW, "Added.")
        await worker.run("Add a row.").response()
        db.execute(ADD_2000)
        assert "shop.db was not restored" in (await worker.undo()).problems[0]
        with users_program(PROGRAM, files / "shop.db") as sql:
            assert sql("select count(*) from t") == "[(2003,)]"


async def test_the_next_attempt_is_told_what_the_reset_left(backend, agent, files):
    make_database(files / "shop.db", "wal")
    worker = agent(ADD_ROW, "wrong", "42")
    with users_program(PROGRAM, files / "shop.db") as sql:
        sql(ADD_2000)
        await worker.run("Go.", check="grep 42", strategy="retry").response()
    assert "shop.db was not restored" in asked(worker.model)[2]
    assert "undo again" not in asked(worker.model)[2]
    assert rows_in(files / "shop.db") == 2002


async def test_a_database_goes_back_with_the_log_that_it_had(backend, agent, files):
    make_database(files / "shop.db", "wal")
    with users_program(PROGRAM, files / "shop.db") as sql:
        sql("insert into t values (1)")
        worker = agent(ADD_ROW, "Added.")  # Its row goes into the log, so the main file does not change.
        await worker.run("Add a row.").response()
        sql(ADD_2000)
        sql("pragma wal_checkpoint(truncate)")
        sql("insert into t values (1)")
        sql.kill()
    restored = await worker.undo()
    assert restored.problems == ()
    assert rows_in(files / "shop.db") == 2
    assert rows_in(restored.recovered / "shop.db") == 2004


async def test_a_log_that_came_later_does_not_stay_beside_the_old_database(agent, files):
    make_database(files / "shop.db", "wal")
    worker = agent(ADD_ROW, "Added.")
    await worker.run("Add a row.").response()
    with users_program(PROGRAM, files / "shop.db") as sql:
        sql(ADD_2000)
        sql.kill()
    restored = await worker.undo()
    assert rows_in(files / "shop.db") == 1
    assert rows_in(restored.recovered / "shop.db") == 2002


@pytest.mark.parametrize("mode", ["wal", "delete"])
async def test_a_database_that_only_the_kernel_has_open_comes_back_and_stays_usable(backend, agent, files, mode):
    make_database(files / "shop.db", mode)
    connect = (
        "import sqlite3\ndb = sqlite3.connect('shop.db', isolation_level=None)\ndb.execute('insert into t values (1)');"
    )
    worker = agent(code(connect), "Open.", code(f"db.execute({ADD_2000!r});"), "Added.")
    for _ in range(2):
        await worker.run("Go.").response()
    assert (await worker.undo()).problems == ()
    assert rows_in(files / "shop.db") == 2  # If the connection had lost its locks, this would delete its log.
    await worker.executor.execute("db.execute('insert into t values (1)');")
    assert rows_in(files / "shop.db") == 3


@pytest.mark.parametrize(
    ("use", "is_left"),
    [
        ("open(path, 'a')", True),
        ("fcntl.flock(file := open(path), fcntl.LOCK_SH)", True),
        ("fcntl.lockf(file := open(path), fcntl.LOCK_SH)", True),
        ("mmap.mmap(file := os.open(path, os.O_RDWR), 0); os.closerange(3, 20)", True),
        ("open(path)", False),
    ],
)
async def test_writers_and_lockers_count_and_readers_do_not(agent, files, use, is_left):
    for name in ("used", "other"):
        (files / name).write_text("old")
    worker = agent(code("for name in ('used', 'other'): open(name, 'w').write('new')"), "Done.")
    await worker.run("Go.").response()
    source = (
        f"import fcntl, mmap, os, sys; path = sys.argv[1]; held = {use}; print(input(), flush=True); sys.stdin.read()"
    )
    with users_program(source, files / "used") as ask:
        ask("ready")
        restored = await worker.undo()
    assert bool(restored.problems) == is_left
    assert (files / "used").read_text() == ("new" if is_left else "old")
    assert (files / "other").read_text() == "old"


async def test_a_file_that_stays_open_does_not_stop_an_undo_of_earlier_turns(agent, files):
    worker = agent(code("open('first', 'w').close()"), "a", code("open('log', 'w').close()"), "b")
    for _ in range(2):
        await worker.run("Go.").response()
    with open(files / "log", "a"):
        assert [(await worker.undo()).files for _ in range(2)] == [(), ("first",)]


async def test_a_text_that_is_only_named_like_a_side_file_is_the_users_own(agent, files):
    for name in ("travel", "travel-journal"):
        (files / name).write_text("old")
    worker = agent(code("open('travel', 'w').write('agent')"), "Done.")
    await worker.run("Go.").response()
    (files / "travel-journal").write_text("user")
    assert (await worker.undo()).files == ("travel",)
    assert (files / "travel-journal").read_text() == "user"


@pytest.mark.parametrize("user_writes", [True, False])
async def test_a_turn_that_only_read_a_database_takes_nothing_out_of_it(agent, files, user_writes):
    make_database(files / "shop.db", "wal")
    worker = agent(
        code("import sqlite3; db = sqlite3.connect('shop.db'); db.execute('select * from t').fetchall()"), "1"
    )
    await worker.run("Count.").response()
    if user_writes:
        with users_program(PROGRAM, files / "shop.db") as sql:
            sql(ADD_2000)
            sql("pragma wal_checkpoint")
    assert (await worker.undo()).problems == ()
    assert user_writes or [path.name for path in files.iterdir()] == ["shop.db"]
    assert rows_in(files / "shop.db") == (2001 if user_writes else 1)
