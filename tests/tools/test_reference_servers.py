"""The servers that the protocol's makers publish: `everything`, on their TypeScript SDK, and `time`, on Python's."""

import contextlib
import json
import os
import socket
import subprocess

import pytest
from PIL import Image
from support import ROOT, need, wait_until
from support.provider import Provider

from freeact_reflexion import execution_environment

SERVERS = ROOT / ".venv/mcp-servers"
EVERYTHING = SERVERS / "node_modules/@modelcontextprotocol/server-everything/dist/index.js"
TIME = SERVERS / "python/bin/mcp-server-time"
# It has no option for the address, and would listen on every interface.
ON_LOOPBACK = """
const { prototype } = require("net").Server, { listen } = prototype;
prototype.listen = function (port, then) { return listen.call(this, port, "127.0.0.1", then); };
"""
TRANSPORTS = ["stdio", "http", "sse", "sse_unlabelled"]


@contextlib.contextmanager
def listening(mode, folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()

    def listens():
        with socket.socket() as client:
            return client.connect_ex(address) == 0

    (folder / "loopback.cjs").write_text(ON_LOOPBACK)
    command = ["node", "--require", folder / "loopback.cjs", EVERYTHING, mode]
    with subprocess.Popen(command, env={"PATH": os.environ["PATH"], "PORT": str(address[1])}) as server:
        try:
            wait_until(listens)
            yield server, f"http://127.0.0.1:{address[1]}"
        finally:
            server.kill()


@pytest.fixture(scope="module")
async def running(native, tmp_path_factory):
    need(not (EVERYTHING.exists() and TIME.exists()) and "run .ci/mcp-servers to install the reference servers")
    folder = tmp_path_factory.mktemp("reference")
    with listening("streamableHttp", folder) as (new, new_url), listening("sse", folder) as (old, old_url):
        servers = {
            "time": {"type": "stdio", "command": str(TIME), "args": ["--local-timezone", "UTC"]},
            "stdio": {"command": "node", "args": [str(EVERYTHING)], "env": {"PAGE_SIZE": 5}},
            "http": {"type": "http", "url": f"{new_url}/mcp"},
            "sse": {"type": "sse", "url": f"{old_url}/sse"},
            "sse_unlabelled": {"url": f"{old_url}/sse"},
        }
        (folder / "mcp.json").write_text(json.dumps({"servers": servers}))
        options = {"workspace_path": folder / "workspace", "sandbox": native, "network": False}
        async with contextlib.AsyncExitStack() as exits:
            with Provider() as proxy, pytest.MonkeyPatch.context() as patch:  # They must be reached without it.
                patch.setenv("http_proxy", proxy.url)
                patch.setenv("no_proxy", "")
                env = await exits.enter_async_context(execution_environment(mcp_config=folder / "mcp.json", **options))
            yield env.executor.execute, [new, old]


async def test_the_reference_servers(running, subtests):
    """One test, so that they start only once, however the suite is spread over processes."""
    run, processes = running
    converted = "time_convert_time('UTC', '12:00', 'Asia/Tokyo')['time_difference']"
    assert (await run(converted)).text == "'+9.0h'"
    assert "Nowhere" in (await run("time_get_current_time('Nowhere')")).failure.summary
    assert (await run("import json; json.loads(stdio_get_env())['PAGE_SIZE']")).text == "'5'"
    for name in TRANSPORTS:
        with subtests.test(name):
            await use_everything(run, name)
    for process in processes:
        process.kill()
        process.wait()
    for name in TRANSPORTS[1:]:
        assert f"The MCP server {name} has stopped" in (await run(f"{name}_echo('a')", timeout=20)).text
    assert (await run("stdio_echo('a')")).text == "'Echo: a'"


async def use_everything(run, name):
    assert (await run(f"{name}_get_sum(2, 3)")).text == "'The sum of 2 and 3 is 5.'"
    shown = (await run(f"print(skill_source('{name}_get_structured_content'))")).text
    assert "(location: Literal['New York', 'Chicago', 'Los Angeles']) -> Result" in shown
    assert "temperature: float" in shown
    assert (await run(f"type({name}_get_structured_content('Chicago')['humidity'])")).text == "int"

    result = await run(f"{name}_get_tiny_image().attachments[0].data[:4]")
    assert result.text.splitlines()[0] == r"b'\x89PNG'"
    assert Image.open(result.images[0]).size == (20, 20)  # As it is sent, its colour profile has a wrong checksum.
    assert "This is a plaintext resource" in (await run(f"print({name}_get_resource_reference('Text'))")).text
    assert "base64 blob" in (await run(f"{name}_get_resource_reference('Blob').attachments[0].data")).text

    links = await run(f"links = {name}_get_resource_links(2); print(links)")
    assert f"{name}_read_resource('demo://resource/dynamic/text/2')" in links.text
    assert "Resource 2: This is" in (await run(f"{name}_read_resource(links.attachments[1].uri)")).text
    assert (await run(f"{name}_list_resources()[0]['uri']")).text.startswith("'demo://")
