"""Installed packages belong to one working folder."""

import shutil

from support import code

from freeact_reflexion import CodeActAgent, ScriptedModel

SITE = "import os, sys; site = next(p for p in sys.path if p.startswith(os.environ['VIRTUAL_ENV']))\n"
INSTALL = SITE + "open(site + '/left.py', 'w').write('value = 7');"


async def in_folder(start, here, name):
    (here / name).mkdir(exist_ok=True)
    return (await start(workdir=here / name)).executor


async def test_one_projects_packages_do_not_reach_another(backend, start, here):
    await (await in_folder(start, here, "a")).execute(INSTALL)
    assert "ModuleNotFoundError" in (await (await in_folder(start, here, "b")).execute("import left")).text
    assert (await (await in_folder(start, here, "a")).execute("import left; left.value")).text == "7"


async def test_packages_of_the_whole_workspace_stay_usable_and_cannot_be_changed(backend, start, here):
    first = await in_folder(start, here, "a")
    await first.execute(INSTALL)
    (environment,) = first.spec.packages.iterdir()
    shutil.move(environment, here / "workspace/packages")  # Where version 1 kept it.
    executor = await in_folder(start, here, "b")
    assert (
        await executor.execute("import left\n!python -c 'import left; print(left.value)'\nleft.value")
    ).text == "7\n7"
    assert (await executor.execute("open(left.__file__, 'w')")).status == "error"
    turn = CodeActAgent(ScriptedModel([code("1"), "Done."]), executor).run("Go.", check="python -c 'import left'")
    assert (await turn.response()).status == "verified"
