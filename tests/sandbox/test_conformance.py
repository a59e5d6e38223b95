"""What any `Sandbox` has to do. To try another one, have the fixture `sandbox` give it.

The other files of this folder go into the details of output, kernels and containment.
"""

import asyncio
import importlib
import re
from pathlib import Path

import psutil
import pytest

from freeact_reflexion import Decision, SandboxError
from freeact_reflexion.events import Frame, ToolCalled
from freeact_reflexion.sandbox import jobs
from freeact_reflexion.sandbox.protocol import Sandbox

TICKER = "import subprocess; subprocess.Popen('while true; do echo >> ticks; sleep 0.01; done', shell=True);"


def double(number: int) -> int:
    return 2 * number


@pytest.fixture
async def sandbox(backend, start):
    return (await start(tools=[double], env={"TOKEN": "secret-value"})).executor


async def is_ticking(sandbox):
    ticks = sandbox.spec.workdir / "ticks"
    size = ticks.stat().st_size
    await asyncio.sleep(0.3)
    return ticks.stat().st_size > size


def test_every_method_of_the_protocol_is_tried_here():
    tried = set(re.findall(r"sandbox\.(\w+)\(", Path(__file__).read_text()))
    assert {name for name in vars(Sandbox) if not name.startswith("_")} <= tried


def test_every_job_that_the_host_names_is_a_function_of_the_guest():
    named = re.findall(r'"(\w+)\.(\w+)"', Path(jobs.__file__).read_text())
    assert len(named) > 10
    for module, function in named:
        assert callable(
            getattr(importlib.import_module(f"freeact_reflexion.sandbox.guest.services.{module}"), function)
        )
        assert callable(getattr(jobs, function))


async def test_execute_keeps_state_streams_masks_and_describes_failures(sandbox):
    live, remarks = [], []
    assert await sandbox.early_description() is None  # Its kernel has started.
    await sandbox.execute("import os\ndef look(row):\n    return row['Total']")
    source = "print(os.environ['TOKEN'])\n!false\nlook({'total': 1})"
    result = await sandbox.execute(source, on_output=live.append, on_remarks=remarks.append)
    assert result.output == "".join(live).strip() == "[secret TOKEN]\n[exit status 1]"
    assert (result.status, result.failed_commands) == ("error", 1)
    assert [(remark.kind, remark.text) for remark in result.remarks] == [("traceback", remarks[0].strip())]
    assert result.failure.frames == (
        Frame("", 3, "", "look({'total': 1})"),
        Frame("", 3, "look", "return row['Total']"),
    )
    assert [finding.advises for finding in result.failure.details] == [True, False]
    assert (await sandbox.execute("while True: pass", 0.5)).status == "timeout"


async def test_an_action_goes_on_past_its_timeout_when_allowed_and_keeps_its_output_when_cancelled(sandbox):
    printed, interrupted, asked = asyncio.Event(), [], []

    async def go_on(seconds):
        asked.append(seconds)
        return True

    source = "import time; time.sleep(1); print('late', flush=True); time.sleep(60)"
    action = sandbox.run_action(source, 0.2, lambda text: printed.set(), None, go_on, interrupted.append)
    running = asyncio.create_task(action)
    await printed.wait()
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert (asked, [result.output for result in interrupted]) == ([0.2], ["late"])


async def test_variables_are_dumped_as_they_were_and_load_into_a_fresh_kernel(sandbox):
    await sandbox.execute("kept, again, rows = [1], double, (n for n in [1])")
    file = sandbox.spec.outputs / "pickles"
    async with sandbox.dump_variables(2**20) as dump:
        await sandbox.execute("kept.append(2)")
        file.write_bytes(await dump.read(0, sum(entry.size for entry in dump.pickles.entries)))
    await sandbox.reset()
    loaded = await sandbox.load_variables(file, dump.pickles)
    assert set(loaded.names) == {"kept", "again"}
    assert list(loaded.lost) == ["rows"]
    assert (await sandbox.execute("kept, again(2)")).text == "([1], 4)"


async def test_shell_runs_apart_from_the_kernel(sandbox):
    await sandbox.execute("import os; os.environ['SET'] = 'yes'")
    result, status = await sandbox.shell('cat; echo "[$SET]"; exit 3', "given", 30)
    assert (result.text, status) == ("given[]", 3)


async def test_jobs_and_module_sources_come_from_inside(sandbox):
    await sandbox.execute("open('mine.py', 'w').write('ANSWER = 42'); x = 1")
    assert (await sandbox.run_job("inspection.variables", {}, 30))[1] == {"x": "the int 1"}
    assert "ANSWER = 42" in await sandbox.get_module_sources(["mine"])
    assert (await sandbox.execute("import os; print(os.getcwd())")).text == sandbox.guest_path(sandbox.spec.workdir)


async def test_a_checkpoint_is_restored_until_it_is_released_and_a_reset_starts_afresh(sandbox):
    await sandbox.execute("x = 1")
    checkpoint = await sandbox.checkpoint("then")
    await sandbox.execute("x = 2")
    await sandbox.reset()
    assert (await sandbox.execute("x")).status == "error"
    assert (await sandbox.restore(checkpoint)).variables
    assert (await sandbox.execute("x")).text == "1"
    await sandbox.release(checkpoint)
    assert not (await sandbox.restore(checkpoint)).variables


async def test_a_trial_can_read_the_folder_and_have_no_effect(sandbox):
    await sandbox.execute("open('a', 'w').write('old'); x = 1")
    path = sandbox.guest_path(sandbox.spec.workdir / "a")
    async with sandbox.trial() as trial:
        assert (await trial.execute(f"print(open({path!r}).read())")).text == "old"
        for source in (f"open({path!r}, 'w')", "x", "double(1)", "__import__('os').environ['TOKEN']"):
            assert (await trial.execute(source)).status == "error"


async def test_tool_calls_are_decided_on_and_reported(sandbox):
    reported = []

    async def decide(call):
        return Decision(True, call.replace("1", "21"))

    async def report(call):
        reported.append(call)

    async with sandbox.screening_tool_calls(decide, report):
        assert (await sandbox.execute("double(1)")).text == "42"
    assert reported == [ToolCalled("double", "double(21)")]


async def test_a_question_to_the_user_stops_the_actions_clock(sandbox):
    async def ask_slowly(call):
        async with sandbox.waiting_for_user():
            await asyncio.sleep(2.5)

    async with sandbox.screening_tool_calls(None, ask_slowly):
        assert (await sandbox.execute("double(1)", timeout=2)).text == "2"


async def test_a_branch_has_the_files_and_copies_of_the_variables_of_a_running_action(sandbox):
    seen = []

    async def branch_off(call):
        async with sandbox.branch((sandbox.spec.workdir / "copy").read_text()) as (branch, loaded):
            seen.extend([loaded.names, (await branch.execute("x.append(2); open('made', 'w'); x, double(4)")).text])

    source = """
x = [1]
with __import__("freeact_guest.runtime.forks").runtime.forks.lent_copy() as _:
    print(_, end="", file=open("copy", "w"), flush=True)
    double(1)
x
"""
    async with sandbox.screening_tool_calls(None, branch_off):
        assert (await sandbox.execute(source)).text == "[1]"
    assert seen == [("x",), "([1, 2], 8)"]
    assert (sandbox.spec.workdir / "made").exists()


async def test_processes_are_paused_between_actions_and_ended_before_a_check(sandbox):
    async with sandbox.paused_between_actions(new_servers=False):
        await sandbox.execute(TICKER + "open('ticks', 'a')")
        assert not await is_ticking(sandbox)
    assert await is_ticking(sandbox)
    async with sandbox.paused_between_actions(new_servers=False):
        await sandbox.execute("subprocess.Popen(['tail', '-f', '/dev/null'])")
        found = await sandbox.prepare_check(["json", "mine"], [])
    assert "tail" in found.ended
    assert found.in_image == ["json"]


async def test_close_ends_every_process(sandbox):
    await sandbox.execute(TICKER + "open('ticks', 'a')")
    assert psutil.Process(await sandbox.pid()).children(recursive=True)
    await sandbox.close()
    assert not await is_ticking(sandbox)
    with pytest.raises(SandboxError, match="closed"):
        await sandbox.execute("1")
