import json
import socket
import subprocess
import sys

import pytest
from support import wait_until

from freeact_reflexion import InputError

SERVER = """
import sys
from mcp.server.fastmcp import FastMCP
server = FastMCP("shop", host="127.0.0.1", port=int(sys.argv[2]))
@server.tool()
def stock_level(item: str, reserve: int = 0) -> int:
    "How many are in the warehouse."
    return {"pen": 7}[item] - reserve
server.run(sys.argv[1])
"""


@pytest.fixture(params=["stdio", "streamable-http"])
def config(request, here):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    arguments = ["-c", SERVER, request.param, str(address[1])]
    if request.param == "stdio":
        yield {"command": sys.executable, "args": arguments}
        return

    def listens():
        with socket.socket() as client:
            return client.connect_ex(address) == 0

    with subprocess.Popen([sys.executable, *arguments]) as server:
        wait_until(listens)
        yield {"url": f"http://127.0.0.1:{address[1]}/mcp"}
        server.kill()


async def test_a_servers_tools_are_typed_functions_found_by_search(config, start, here):
    (here / "mcp.json").write_text(json.dumps({"mcpServers": {"shop": config}}))
    run = (await start(mcp_config="mcp.json", network=False)).executor.execute
    assert "shop_stock_level(item: str, reserve: int = 0)" in (await run("print(search_skills('warehouse'))")).text
    assert (await run("shop_stock_level('pen', reserve=2) + 1")).text == "6"
    assert (await run("shop_stock_level('ink')")).status == "error"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "not JSON"),
        ("{}", "mcpServers"),
        ('{"mcpServers": {"a": {}}}', "either"),
        ('{"mcpServers": {"a": {"command": "no-such-program"}}}', "a did not start"),
    ],
)
async def test_a_wrong_file_names_its_fault(start, here, text, cause):
    (here / "mcp.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        await start(mcp_config="mcp.json")


async def test_a_file_that_code_could_have_written_needs_consent(env, start):
    await env.executor.execute("""open('mcp.json', 'w').write('{"mcpServers": {}}')""")
    with pytest.raises(InputError, match="--trust-settings"):
        await start(mcp_config=env.workdir / "mcp.json")
