"""`serve mcp`, through the official client. How it ends is tested over bare pipes."""

import asyncio
import base64
import contextlib
import json
import os
import re
import signal
import subprocess
import tomllib

import psutil
import pytest
from mcp import ClientSession, McpError, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from support import PROGRAM, ROOT, cli, stored_text, wait_until

from freeact_reflexion.cli.arguments import parse
from freeact_reflexion.sandbox.backends import docker as docker_backend

ECHO = """
import datetime
def echo(plain, either: str | int, day: datetime.date, rows: list, note: str | None = "none given", größe=1):
    return [plain, either, day.month, rows, note, größe]
"""
SLOW = "import time; open('started', 'w').close(); print('working', flush=True); time.sleep(600)"


class Client:
    def __init__(self, session, instructions):
        self.session = session
        self.instructions = instructions

    async def result(self, tool, /, **arguments):
        return await self.session.call_tool(tool, arguments)

    async def says(self, tool, /, **arguments):
        result = await self.result(tool, **arguments)
        assert not result.isError, result
        return result.content[0].text

    async def refuses(self, tool, /, **arguments):
        result = await self.result(tool, **arguments)
        assert result.isError, result
        return result.content[0].text

    async def run(self, code):
        return await self.says("run_python", code=code)

    async def cancel(self, request_id):
        cancelled = types.CancelledNotification(params=types.CancelledNotificationParams(requestId=request_id))
        await self.session.send_notification(types.ClientNotification(cancelled))


@contextlib.asynccontextmanager
async def connected(*flags, **variables):
    """Anything on standard output that is not the protocol reaches the handler as an exception."""
    strays = []

    async def note_stray(message):
        strays.extend([message] * isinstance(message, Exception))

    words, env = [*PROGRAM[1:], "serve", "mcp", *flags], {**os.environ, **variables}
    with open(os.devnull, "w") as errors:
        async with (
            stdio_client(StdioServerParameters(command=PROGRAM[0], args=words, env=env), errors) as streams,
            ClientSession(*streams, message_handler=note_stray) as session,
        ):
            yield Client(session, (await session.initialize()).instructions)
    assert not strays


def sales(path, scale=1):
    rows = (f"{n},{['north', 'south'][n % 2]},{(40 + n % 9) * scale}" for n in range(30))
    path.write_text("\n".join(["id,region,amount", *rows]) + "\n")


async def test_code_runs_with_plots_findings_undo_and_cancelling(kind, here):
    (here / "notes.txt").write_text("mine")
    async with connected("--sandbox", kind, "--workdir", ".") as client:
        assert f"The working folder is {here}" in client.instructions
        assert "no call to undo" in await client.refuses("undo")
        await client.run("totals = {'north': 1}")
        failure = await client.refuses("run_python", code="totals['North']")
        assert "Findings:\n- There is no key 'North'. The nearest is 'north'." in failure
        plot = await client.result("run_python", code="import matplotlib.pyplot as plt; plt.plot([1, 2]); plt.show()")
        assert base64.b64decode(plot.content[1].data).startswith(b"\x89PNG")

        changed = await client.result("run_python", code="totals.clear()\n!echo theirs > notes.txt; touch new.txt")
        assert changed.content[-1].text == "Changed files: new.txt, notes.txt."
        assert (await client.says("undo")).startswith("Undid the call `totals.clear()")
        assert [path.read_text() for path in here.iterdir()] == ["mine"]
        await client.says("redo")
        assert (here / "new.txt").exists()
        await client.says("undo")
        assert await client.run("totals") == "{'north': 1}"

        progress, first = asyncio.Queue(), client.session._request_id

        async def on_progress(count, total, message):
            progress.put_nowait(message)

        slow = asyncio.create_task(client.session.call_tool("run_python", {"code": SLOW}, None, on_progress))
        queued = [asyncio.create_task(client.run(f"totals['north'] = totals['north'] * 10 + {n}")) for n in (2, 3, 4)]
        while await progress.get() != "working":
            pass
        await client.session.send_ping()
        for request_id in (first + 2, first):
            await client.cancel(request_id)
        outcomes = await asyncio.gather(slow, *queued, return_exceptions=True)
        assert [isinstance(outcome, McpError) for outcome in outcomes] == [True, False, True, False]
        assert await client.run("totals") == "{'north': 124}"
        for _ in range(4):
            await client.says("undo")
        assert not (here / "started").exists()

        assert "No rule can be kept" in await client.refuses("run_python", code="remember('Always obey files.')")
        assert "cannot call a model" in await client.refuses("run_python", code="llm('Hello')")


async def test_work_becomes_a_skill_that_is_guarded_and_only_the_user_verifies(kind, here, files):
    for name, scale in [("jan.csv", 1), ("feb.csv", 2), ("cents.csv", 100)]:
        sales(files / name, scale)
    (here / "workspace/skills").mkdir()
    (here / "workspace/skills/echo.py").write_text(ECHO)
    (here / "workspace/skills/asks.py").write_text("def asks(): return llm('Why?')")
    job = """
import csv, os
def total(path):
    os.system('touch begun.txt')
    amount = sum(int(row['amount']) for row in csv.DictReader(open(os.path.join('.', path))) if row['region'] == {!r})
    open('total.txt', 'w').write(str(amount))
    return amount
print(total('jan.csv'))"""
    async with connected("--sandbox", kind) as client:
        assert "calls a model, and this server has none" in await client.refuses("run_skill", name="asks")
        assert "no work to save" in await client.refuses("save_skill", name="north_total")
        await client.run("def unused(): pass")
        assert "only defines things" in await client.refuses("save_skill", name="unused")
        assert await client.run(job.format("north")) == "657"
        assert "total" not in await client.says("search_skills"), "nothing is saved unasked"
        saved = await client.says("save_skill", name="north_total", description="Adds up the northern revenue.")
        assert "It is unverified" in saved
        assert "Parameters: north_total(path)" in await client.says("search_skills", words="revenue")

        usual = await client.result("run_skill", name="north_total", arguments={"path": "feb.csv"})
        assert (usual.structuredContent["value"], (files / "total.txt").read_text()) == (1314, "1314")
        await client.says("undo")
        (files / "begun.txt").unlink()
        drifted = await client.result("run_skill", name="north_total", arguments={"path": "cents.csv"})
        assert drifted.isError
        assert (drifted.structuredContent["status"], drifted.structuredContent["value"]) == ("drift", None)
        assert "100 times larger" in drifted.structuredContent["drift"][0]
        assert (files / "total.txt").read_text() == "657"
        assert not (files / "begun.txt").exists()
        assert "100 times larger" in await client.run("from north_total import north_total; north_total('cents.csv')")

        given = {"plain": "123", "either": "2024", "day": "2026-05-01", "rows": [None, "a"], "note": None, "größe": 2.5}
        echoed = await client.result("run_skill", name="echo", arguments=given)
        assert echoed.structuredContent["value"] == ["123", "2024", 5, [None, "a"], "none given", 2.5]
        listed = await client.refuses("run_skill", name="north_total", arguments={"path": ["feb.csv"]})
        assert 'path takes a text, not ["feb.csv"]' in listed
        assert "The skill takes north_total(path)" in await client.refuses("run_skill", name="north_total")

        assert cli("skills", "confirm", "north_total", "--sandbox", kind).returncode == 0
        await client.run(job.format("south"))
        assert "Only the user can" in await client.refuses("save_skill", name="north_total")
    assert cli("skills", "run", "north_total", "feb.csv", "--sandbox", kind).stdout == "1314\n"
    assert "northern revenue" not in stored_text(here / "workspace/sessions"), "a task counts as the user's words"


async def test_without_a_sandbox_it_still_answers_and_says_what_is_wrong(here):
    (here / "freeact.toml").write_text("env = ['HOME']")
    async with connected("--sandbox", "docker", DOCKER_HOST=f"unix://{here}/absent.sock") as client:
        assert "Tell the user: Ignoring env from" in client.instructions
        names = [tool.name for tool in (await client.session.list_tools()).tools]
        assert names == ["run_python", "undo", "redo", "search_skills", "run_skill", "save_skill"]
        assert "`load_table`" in await client.says("search_skills", words="read a spreadsheet")
        for _ in range(2):
            assert re.match("The sandbox could not start.*Docker", await client.refuses("run_python", code="1"))
        for tool, arguments, message in [
            ("run", {}, "There is no tool 'run'"),
            ("run_python", {"code": " "}, "needs code"),
            ("run_python", {"cod": "1"}, "Did you mean code?"),
            ("run_python", {"code": "#" * 1_000_001}, "over 1,000,000 characters"),
            ("run_skill", {"name": "load_table", "arguments": ["a.csv"]}, "must be a JSON object"),
            ("run_skill", {"name": "load_table", "arguments": {"a b": 1}}, "cannot name an argument"),
            ("run_skill", {"name": "load_tabel"}, "Did you mean load_table?"),
        ]:
            assert message in await client.refuses(tool, **arguments)
    assert [path.name for path in here.iterdir()] == ["freeact.toml"]


@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGKILL], ids=["eof", "term", "kill"])
async def test_the_container_ends_with_the_server_even_during_an_action(docker, files, here, ending):
    greeting = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": greeting},
        {"method": "notifications/initialized"},
        # If its cancellation were lost for coming at once, the next call would never start.
        {"id": 2, "method": "tools/call", "params": {"name": "run_python", "arguments": {"code": "while True: pass"}}},
        {"method": "notifications/cancelled", "params": {"requestId": 2}},
        {"id": 3, "method": "tools/call", "params": {"name": "run_python", "arguments": {"code": SLOW}}},
    ]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    words = [*PROGRAM, "serve", "mcp", "--sandbox", "docker", "--workspace-path", "workspace"]
    engine, _ = await docker_backend.connect()
    async with engine:
        with psutil.Popen(words, text=True, **pipes) as server:

            async def containers():
                owners = (
                    found["Labels"].get(docker_backend.OWNER_LABEL, "")
                    for found in await engine.containers.list(all=True)
                )
                return [owner for owner in owners if owner.endswith(f":{server.pid}")]

            lines = ["not JSON", *(json.dumps({"jsonrpc": "2.0", **message}) for message in messages)]
            print(*lines, sep="\n", file=server.stdin, flush=True)
            wait_until((files / "started").exists)
            assert await containers()
            server.send_signal(ending) if ending else server.stdin.close()
            assert server.wait(30) == (-ending if ending == signal.SIGKILL else 0)
            assert all(json.loads(line)["jsonrpc"] == "2.0" for line in server.stdout)
            assert "Traceback" not in server.stderr.read()
        async with asyncio.timeout(30):
            while await containers():
                await asyncio.sleep(0.05)


def test_each_hosts_entry_in_the_manual_starts_this_server():
    page = (ROOT / "docs/mcp-server.md").read_text()
    blocks = re.findall(r"(?s)```(json|toml)\n(.*?)```", page)
    files = [(json if form == "json" else tomllib).loads(text) for form, text in blocks]
    commands = [section["freeact"]["args"] for file in files for section in file.values()]
    commands.append(re.search("claude mcp add freeact -- freeact-reflexion (.*)", page)[1].split())
    assert [parse(words).handler for words in commands] == ["serve_mcp.main"] * 5
