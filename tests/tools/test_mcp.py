import asyncio
import base64
import io
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import psutil
import pytest
from PIL import Image
from support import asked, code, wait_until

from freeact_reflexion import CodeActAgent, InputError, ModelInfo, ScriptedModel, execution_environment
from freeact_reflexion.events import Notice
from freeact_reflexion.tools import mcp_servers

SHOP = """
from typing import Literal
from pydantic import BaseModel, Field
from mcp.server.fastmcp import FastMCP
server = FastMCP("shop")
class Line(BaseModel):
    sku: str = Field(description="The article's number.")
    size: Literal["S", "L"] | None = None
class Receipt(BaseModel):
    count: int
@server.tool()
def stock_level(item: str, reserve: int = 0) -> int:
    "How many are in the warehouse."
    return {"pen": 7}[item] - reserve
@server.tool()
def order(lines: list[Line]) -> Receipt:
    "Order articles from the supplier."
    return Receipt(count=len(lines))
server.run()
"""


def picture(kind):
    Image.new("RGB", (8, 6), "red").save(file := io.BytesIO(), kind)
    return {"type": "image", "mimeType": f"image/{kind}", "data": base64.b64encode(file.getvalue()).decode()}


def raw(**plan):
    return {"command": sys.executable, "args": [str(Path(__file__).with_name("raw_server.py")), json.dumps(plan)]}


def python(source):
    return {"command": sys.executable, "args": ["-c", source]}


NOTES = {"type": "resource", "resource": {"uri": "file:///notes.txt", "text": "Grüße"}}
PDF = {"type": "resource", "resource": {"uri": "file:///a.pdf", "mimeType": "application/pdf", "blob": "JVBERg"}}
RESULTS = {
    "mixed": {"content": [{"type": "text", "text": "Here."}, picture("png"), NOTES, PDF]},
    "webp": {"content": [{**picture("webp"), "mimeType": "image/png"}]},
    "broken": {"content": [{"type": "image", "mimeType": "image/gif", "data": "AAAA"}]},
    "sound": {"content": [{"type": "audio", "mimeType": "audio/wav", "data": "UklGRg=="}]},
    "structured": {"content": [picture("jpeg")], "structuredContent": {"width": 8, "title": None}},
}
PROPERTIES = {
    "n": {"type": "number"},
    "count": {"type": "integer"},
    "ids": {"type": "array", "items": {"type": "number"}},
    "owner": {"type": ["string", "null"]},
    "from": {"type": "string"},
    "self": {},
    "a-b": {},
    "a_b": {},
}
ODD = raw(
    tools={
        "echo": {"type": "object", "properties": PROPERTIES},
        "any-thing": {"type": "object", "additionalProperties": True},
        "any_thing": {"properties": {"page": {"type": "number", "default": 1}}},
        "large": {"properties": {f"option_{n}": {"type": "string", "description": "Long. " * 20} for n in range(50)}},
        **{name: {} for name in RESULTS},
    },
    results=RESULTS,
)


@pytest.fixture(scope="module")
async def executor(native, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mcp")
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": {"shop": python(SHOP), "odd": ODD}}))
    options = {"workspace_path": folder / "workspace", "sandbox": native, "network": False}
    async with execution_environment(mcp_config=folder / "mcp.json", **options) as env:
        yield env.executor


@pytest.fixture
def start_servers(start, here):
    """Gives the executor, and all that the user was told."""

    async def start_servers(**servers):
        (here / "mcp.json").write_text(json.dumps({"servers": servers}))
        events = []
        env = await start(mcp_config="mcp.json", on_event=events.append)
        return env.executor, "\n".join(event.text for event in events if isinstance(event, Notice))

    return start_servers


async def test_a_servers_tools_are_typed_functions_found_by_search(executor):
    run = executor.execute
    assert "shop_stock_level(item: str, reserve: int = 0)" in (await run("print(search_skills('warehouse'))")).text
    assert (await run("shop_stock_level('pen', reserve=2) + 1")).text == "6"
    assert (await run("shop_stock_level('ink')")).status == "error"


async def test_nested_types_are_shown_wherever_the_model_meets_the_tool(executor):
    model = ScriptedModel(["Done."])
    await CodeActAgent(model, executor, reflect=False).run("Order articles from the supplier.").response()
    ways = ["print(search_skills('supplier'))", "print(skill_source('shop_order'))", "help(shop_order)"]
    for shown in [asked(model)[0], *[(await executor.execute(way)).text for way in ways]]:
        assert "shop_order(lines: list[Line]) -> Receipt" in shown
        assert "sku: str  # The article's number." in shown
        assert "size: NotRequired[Literal['S', 'L'] | None]" in shown
    assert (await executor.execute("shop_order([{'sku': 'a'}])")).text == "{'count': 1}"


async def test_a_tool_too_large_for_a_search_result_says_where_to_read_on(executor):
    assert "skill_source('odd_large')" in (await executor.execute("print(search_skills('large'))")).text
    assert "option_49: Long." in (await executor.execute("print(skill_source('odd_large'))")).text


@pytest.mark.parametrize(
    ("call", "sent"),
    [
        ("odd_echo(5)", '{"n": 5}'),
        ("odd_echo(5.0, '5', (1, 2.5))", '{"n": 5.0, "count": 5, "ids": [1, 2.5]}'),
        ("odd_echo(2**53 + 1)", '{"n": 9007199254740993}'),
        ("odd_echo(n=None, owner=None)", '{"owner": null}'),
        ("odd_echo(from_='x', self=0, a_b=1, a_b_=False)", '{"from": "x", "self": 0, "a-b": 1, "a_b": false}'),
        ("odd_any_thing(colour='red')", '{"colour": "red"}'),
        ("odd_any_thing_()", '{"page": 1}'),
    ],
)
async def test_arguments_reach_the_server_as_they_were_meant(executor, call, sent):
    assert (await executor.execute(f"print({call})")).text == sent


async def test_an_argument_of_the_wrong_type_is_named(executor):
    assert "count should be a valid integer, not 'many'" in (await executor.execute("odd_echo(count='many')")).text


async def test_images_and_resources_reach_the_code(executor):
    result = await executor.execute("r = odd_mixed(); print(r)")
    first, image, notes, pdf = result.text.splitlines()[:4]
    assert (first, notes) == ("Here.", "Grüße")
    assert ".attachments[0].data" in image
    assert pdf == "[file:///a.pdf, application/pdf, 4 bytes: the result's .attachments[2].data]"
    assert Image.open(result.images[0]).size == (8, 6)
    seen = "import copy; a = copy.deepcopy(r).attachments; isinstance(r, str), a[0].data[1:4], a[1].text, a[2].data"
    assert (await executor.execute(seen)).text == "(True, b'PNG', 'Grüße', b'%PDF')"
    assert (await executor.execute("odd_sound().attachments[0].data")).text == "b'RIFF'"


async def test_a_structured_result_keeps_its_value_and_tells_of_its_attachments(executor):
    result = await executor.execute("r = odd_structured(); print(r, r.attachments[0].mime_type)")
    assert ".attachments[0].data]\n{'width': 8, 'title': None} image/jpeg" in result.text
    assert len(result.images) == 1


async def test_an_image_that_cannot_be_shown_still_reaches_the_code(executor):
    result = await executor.execute("len(odd_broken().attachments[0].data)")
    assert result.text.startswith("[image/gif not shown")
    assert result.text.endswith("\n3")


@pytest.mark.parametrize("vision", [True, False])
async def test_a_model_that_sees_is_shown_the_image(executor, vision):
    model = ScriptedModel([code("r = odd_webp()"), "Red."], info=ModelInfo("scripted", vision=vision))
    await CodeActAgent(model, executor, reflect=False, skills=False).run("Which colour?").response()
    assert len(model.requests[-1].messages[-1].images) == int(vision)


@pytest.fixture
def refusing():
    """A web server that answers with the status that is its path."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_error(int(self.path[1:4]))

        do_GET = do_POST

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


async def test_servers_that_fail_or_hang_do_not_stop_the_others(start_servers, refusing, here, monkeypatch):
    monkeypatch.setattr(mcp_servers, "START_SECONDS", 4)
    monkeypatch.setattr(mcp_servers, "QUIET_SECONDS", 1)
    monkeypatch.setenv("SHOP_TOKEN", "canary-12345678")
    executor, told = await start_servers(
        hangs=python("import os, time; open('pid', 'w').write(str(os.getpid())); time.sleep(99)"),
        absent={"command": "no-such-program"},
        crashes=python("raise ValueError('wrong token ${env:SHOP_TOKEN}')"),
        locked={"url": f"{refusing}/401?key=private"},
        moved={"url": f"{refusing}/404"},
        unset={"command": "${env:NO_SUCH_VARIABLE}"},
        empty={**raw(offers={}), "envFile": ".env"},
        good=raw(tools={"echo": {}, "crash": {}}),
    )
    assert "Waiting up to 4 s for these MCP servers to start: hangs" in told
    assert "hangs did not start: no answer in 4 s. Going on without it." in told
    assert "absent did not start: No such file or directory: no-such-program" in told
    assert "It said: ValueError: wrong token [secret SHOP_TOKEN]" in told
    assert "locked did not start: it answered HTTP 401" in told
    assert "private" not in told
    assert "moved did not start: it answered HTTP 404" in told
    assert "needs NO_SUCH_VARIABLE" in told
    assert "empty has no tools." in told
    assert 'empty has an "envFile", which is not read' in told

    model = ScriptedModel([code("good_echo()"), "Done."])
    response = await CodeActAgent(model, executor, reflect=False, skills=False).run("Go.").response()
    assert response.steps[0].result.text == "'{}'"
    assert "finds: empty, good." in asked(model)[0]
    assert "tools are missing: unset, hangs, absent, crashes, locked, moved." in asked(model)[0]
    for call in ("good_crash()", "good_echo()"):
        assert "good has stopped. It said: MemoryError: it is full" in (await executor.execute(call, timeout=9)).text
    await asyncio.to_thread(wait_until, lambda: not psutil.pid_exists(int((here / "pid").read_text())))


async def test_it_is_an_error_if_no_server_starts(start_servers):
    with pytest.raises(InputError, match=r"(?s)a did not start.*b did not start"):
        await start_servers(a={"command": "no-such-program"}, b=python("pass"))


async def test_a_file_that_code_could_have_written_needs_consent(env, start):
    await env.executor.execute("""open('mcp.json', 'w').write('{"mcpServers": {}}')""")
    with pytest.raises(InputError, match="--trust-settings"):
        await start(mcp_config=env.workdir / "mcp.json")
