"""Sandboxes that are started ahead: each serves one environment, and only the one that it was made for."""

import asyncio
import shutil
import venv

import psutil
import pytest

from freeact_reflexion import InputError, execution_environment, sandbox_pool


async def ready_spares(pool):
    await asyncio.wait([spare.launch._starting for spare in pool._spares])
    return list(pool._spares)


async def visit(pool, code="", **options):
    """The output of the code, and the folder of outputs, by which a spare is known."""
    async with execution_environment(pool=pool, **options) as env:
        return (await env.executor.execute(code)).text, env.executor.spec.outputs


async def test_the_next_environment_gets_the_spare_with_nothing_of_the_last_but_its_files(backend):
    def double(number: int) -> int:
        return 2 * number

    async with sandbox_pool() as pool:
        await visit(pool, "x = 1; open('kept.txt', 'w').write('a')\n!touch ~/gone", sandbox=backend)
        (spare,) = await ready_spares(pool)
        look = "import os; print('x' in dir(), os.listdir(), os.path.exists(os.path.expanduser('~/gone')), double(2))"
        text, outputs = await visit(pool, look, sandbox=backend, tools=[double])
        assert outputs == spare.spec.outputs
        assert text == "False ['kept.txt'] False 4"
        (next_spare,) = await ready_spares(pool)
        assert next_spare is not spare
        process = await (await next_spare.launch._starting).pid()
    assert not next_spare.spec.outputs.exists()
    assert not psutil.pid_exists(process)


@pytest.mark.parametrize("change", [{"user": "bob"}, {"network": False}, {"env": {"TOKEN": "another"}}])
async def test_another_user_or_setting_gets_a_sandbox_of_its_own(native, change):
    usual = {"sandbox": native, "user": "ann", "env": {"TOKEN": "first"}}
    async with sandbox_pool() as pool:
        await visit(pool, **usual)
        (spare,) = pool._spares
        assert (await visit(pool, **usual | change))[1] != spare.spec.outputs
        assert spare in pool._spares


async def test_a_spare_is_dropped_once_its_folder_or_a_hidden_file_has_been_replaced(docker, here):
    (work := here / "work").mkdir()
    options = {"sandbox": docker, "workdir": work}
    look = "import os; print({name: open(name).read() for name in sorted(os.listdir())})"
    async with sandbox_pool() as pool:
        await visit(pool, **options)
        await ready_spares(pool)
        shutil.rmtree(work)
        work.mkdir()
        (work / "new.txt").write_text("new")
        assert (await visit(pool, look, **options))[0] == "{'new.txt': 'new'}"
        for key in ("first", "second"):  # It is new the first time, and replaced the second.
            await ready_spares(pool)
            (work / "draft").write_text(f"OPENAI_API_KEY={key}")
            (work / "draft").replace(work / ".env")
            assert (await visit(pool, look, **options))[0] == "{'.env': '', 'new.txt': 'new'}"
        await ready_spares(pool)
        (here / "link").hardlink_to(work / ".env")
        (work / ".env").unlink()
        (here / "link").rename(work / ".env")
        assert (await visit(pool, look, **options))[0] == "{'.env': '', 'new.txt': 'new'}"


async def test_closing_ends_a_spare_that_is_still_starting(native):
    before = set(psutil.Process().children(recursive=True))
    for pause in (0, 0.02):
        async with sandbox_pool() as pool, execution_environment(sandbox=native, pool=pool):
            await asyncio.sleep(pause)
            await pool._close()
    assert set(psutil.Process().children(recursive=True)) <= before


async def test_a_spare_is_dropped_once_the_projects_python_has_other_packages(native, here):
    venv.create(here / "venv", symlinks=True)
    (here / "project").mkdir()
    (here / "project/own.py").write_text("answer = 42")
    options = {"sandbox": native, "python": here / "venv/bin/python", "mounts": [here / "project"]}
    async with sandbox_pool() as pool:
        await visit(pool, **options)
        await ready_spares(pool)
        next(here.glob("venv/lib/*/site-packages")).joinpath("own.pth").write_text(str(here / "project"))
        assert (await visit(pool, "import own; own.answer", **options))[0] == "42"


async def test_a_spare_that_has_died_is_replaced_unseen(kind):
    async with sandbox_pool() as pool:
        await visit(pool, sandbox=kind)
        (spare,) = await ready_spares(pool)
        await (await spare.launch._starting).close()
        assert (await visit(pool, "6 * 7", sandbox=kind))[0] == "42"


async def test_the_oldest_spare_makes_room(kind):
    async with sandbox_pool(size=1) as pool:
        await visit(pool, sandbox=kind, user="ann")
        (oldest,) = pool._spares
        await visit(pool, sandbox=kind, user="bob")
        (newest,) = pool._spares
    assert newest is not oldest
    assert not oldest.spec.outputs.exists()


def test_it_works_in_synchronous_code_and_is_refused_once_closed(kind):
    with sandbox_pool() as pool, execution_environment(sandbox=kind, pool=pool) as env:
        assert env.wait(env.executor.execute("6 * 7")).text == "42"
    with pytest.raises(InputError, match="pool is closed"), execution_environment(sandbox=kind, pool=pool):
        pass


async def test_wrong_arguments_are_named():
    for size in (0, 101, 1.5, True):
        with pytest.raises(InputError, match="size= takes"):
            await sandbox_pool(size).__aenter__()
    with pytest.raises(InputError, match="pool= takes"):
        await execution_environment(pool=sandbox_pool()).__aenter__()
