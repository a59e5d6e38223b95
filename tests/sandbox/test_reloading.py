"""Edited code runs, or the result says that it does not."""

import textwrap

import pytest
from support import code
from support.wheels import make_wheel

from freeact_reflexion import execution_environment


@pytest.fixture(scope="module")
async def one(native, tmp_path_factory):
    async with execution_environment(workspace_path=tmp_path_factory.mktemp("reloading"), sandbox=native) as env:
        yield env


class Project:
    def __init__(self, env, name):
        self.folder = env.workdir / name
        self.execute = env.executor.execute

    def write(self, **modules):
        """`a__b` is the file a/b.py, and `a__` the package's own."""
        for name, source in modules.items():
            package, _, module = name.rpartition("__")
            path = self.folder / package / f"{module or '__init__'}.py"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(textwrap.dedent(source))

    async def run(self, source):
        return (await self.execute(source)).text


@pytest.fixture
async def project(one, tmp_path):
    project = Project(one, tmp_path.name)
    project.folder.mkdir()
    await one.executor.reset()
    await project.run(f"import sys; sys.path.insert(0, {str(project.folder)!r})")
    return project


async def test_an_edit_in_the_same_action_and_second_runs_despite_bytecode(run):
    source = """
import os, pathlib, py_compile
path = pathlib.Path('vat_rates.py')
path.write_text('def vat(): return 19')
py_compile.compile(path)
import vat_rates as rates
from vat_rates import vat
before = path.stat()
print(vat())
path.write_text('def vat(): return 21')
os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
print(rates.vat(), vat())
!sed -i s/21/23/ vat_rates.py
vat()
"""
    assert (await run(source)).text == "19\n21 21\n23"


async def test_imported_names_follow_an_edit_and_others_stay(project):
    project.write(rates="VAT = 19\nLOW = 7\ndef old(): return 1\ndef gross(net, fee=0): return net + VAT + fee")
    await project.run(
        "import functools, rates\nfrom rates import VAT, LOW as low, gross, old\n"
        "LOW = 7; age = 19; held = {'f': gross}; part = functools.partial(gross, 100)"
    )
    project.write(rates="VAT = 21\nLOW = 5\ndef gross(net, fee=1): return 2 * net + VAT + fee")
    result = await project.execute("VAT, low, LOW, age, gross(1), held['f'](1), part(), hasattr(rates, 'old')")
    assert result.output == "(21, 5, 7, 19, 24, 24, 222, False)"
    assert result.text.endswith("still here with the old code: old]")
    project.write(rates="VAT = 22\nLOW = 5\ndef gross(net): return 0")
    assert await project.run("VAT, held['f'](1)") == "(22, 0)"


async def test_instances_keep_their_data_and_take_the_new_class(project):
    source = """
        import dataclasses, functools
        class Base:
            def total(self): return self.amount
        @dataclasses.dataclass(frozen=True)
        class Order(Base):
            amount: int
            def total(self): return super().total() + {0}
        @functools.cache
        def fee(): return {0}
    """
    project.write(orders=source.format(1))
    await project.run("from orders import *\nall_of = [Order(10)]; total = all_of[0].total; fee()")
    await project.run("class Rush(Order): pass\nrush = Rush(20)")
    project.write(orders=source.format(2))
    assert await project.run("all_of[0].total(), total(), all_of == [Order(10)], fee()") == "(12, 12, True, 2)"
    assert await project.run("rush.total(), isinstance(rush, Order)") == "(22, True)"


async def test_old_members_of_an_enum_are_reported_only_if_they_are_still_held(project):
    source = "import enum\nclass Status(enum.Enum):\n    PAID = 1\n    def code(self): return {0}"
    project.write(orders=source.format(1))
    await project.run("from orders import Status; paid = Status.PAID; del paid")
    project.write(orders=source.format(2))
    assert await project.run("held = [Status.PAID]; held[0].code()") == "2"
    project.write(orders=source.format(3))
    assert (await project.run("held[0].code()")).endswith("no longer equal the new ones: Status]")


async def test_an_edit_in_the_middle_of_a_statement_is_reported(project):
    project.write(rates="VAT = 19")
    loop = "import rates\nfor _ in [1]:\n    open(rates.__file__, 'w').write('VAT = 21'); print(rates.VAT)\nrates.VAT"
    result = await project.execute(loop)
    assert result.output == "19\n21"
    assert "rates.py changed while a statement ran" in result.text


async def test_pytest_in_the_kernel_runs_an_edited_test(project):
    run = f"import pytest; print(pytest.main(['-qq', '--disable-plugin-autoload', {str(project.folder)!r}]))"
    project.write(test_rates="def test_vat(): assert 19 == 21")
    assert (await project.run(run)).endswith("\n1")
    project.write(test_rates="def test_vat(): assert 21 == 21")
    assert (await project.run(run)).endswith("\n0")


async def test_a_module_with_a_librarys_name_is_left_alone(project):
    project.write(pandas="mine = 1")
    assert await project.run("import pandas; pandas.mine") == "1"


async def test_modules_that_import_the_edited_one_follow_and_no_other_runs_again(project):
    project.write(
        shop__="from .prices import gross\nfrom . import cache",
        shop__prices="from . import rates\nimport shop.back\nFACTOR = 100 + rates.VAT\ndef gross(): return FACTOR",
        shop__back="import shop.prices",
        shop__rates="VAT = 19",
        shop__cache="print('loaded'); seen = []",
    )
    assert await project.run("import shop; shop.cache.seen.append(1); shop.gross()") == "loaded\n119"
    project.write(shop__rates="VAT = 21", shop__cache="print('loaded'); seen = []")
    assert await project.run("shop.gross(), shop.rates.VAT, shop.cache.seen") == "(121, 21, [1])"


@pytest.mark.parametrize(
    ("broken", "cause"), [("def vat(:", "SyntaxError"), ("VAT = 0; 1/0", "ZeroDivisionError"), ("exit()", "SystemExit")]
)
async def test_an_edit_that_does_not_load_is_reported_at_each_use_until_it_is_fixed(project, broken, cause):
    project.write(rates="VAT = 19\ndef vat(): return VAT")
    await project.run("from rates import vat")
    project.write(rates=f"from sys import exit\n{broken}")
    assert cause in await project.run("1")
    assert await project.run("1") == "1"
    result = await project.execute("vat()")
    assert result.output == "19"
    (remark,) = result.remarks
    assert remark.kind == "old_code"
    assert "rates.py" in remark.text
    project.write(rates="def vat(): return 21")
    assert await project.run("vat()") == "21"


async def test_an_edit_that_hangs_can_be_interrupted_and_blocks_no_later_action(project):
    project.write(rates="VAT = 19")
    await project.run("import rates")
    project.write(rates="import time; time.sleep(60)")
    assert (await project.execute("1", timeout=0.3)).status == "timeout"
    assert await project.run("import os; 1") == "1"


async def test_a_deleted_module_is_reported_and_cannot_be_imported(project):
    project.write(rates="VAT = 19")
    await project.run("import rates")
    (project.folder / "rates.py").unlink()
    text = await project.run("import rates")
    assert "rates.py is gone" in text
    assert "ModuleNotFoundError" in text


async def test_after_an_undo_the_restored_file_runs_and_its_state_is_kept(agent, env):
    (env.workdir / "rates.py").write_text("VAT = 19; seen = []")
    first, edit = "import rates; rates.seen.append(1)", "open('rates.py', 'w').write('VAT = 21'); rates.VAT"
    worker = agent(code(first), "Done.", code(edit), "Done.")
    await worker.run("Load.").response()
    assert (await worker.run("Edit.").response()).steps[0].result.text == "21"
    await worker.undo()
    assert (await env.executor.execute("rates.VAT, rates.seen")).text == "(19, [1])"


async def test_upgrading_an_imported_package_asks_for_a_restart(project):
    for name, version in (("ledger", "1.0"), ("ledger", "2.0"), ("unused", "1.0")):
        make_wheel(project.folder, name, version)
    install = f"%pip install -q --no-index --find-links {project.folder}"
    assert await project.run(f"{install} ledger==1.0\nimport ledger; print(ledger.version)") == "1.0"
    (remark,) = (await project.execute(f"{install} -U ledger unused")).remarks
    assert "imported: ledger. The old code runs until the kernel is restarted" in remark.text
    assert await project.run("1") == "1"
