import functools
import json
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from skills_ref.validator import validate
from support import ROOT, cli
from support.provider import KEY


@pytest.mark.parametrize("folder", sorted((ROOT / "skills").glob("[a-z]*")), ids=lambda path: path.name)
def test_each_is_a_valid_agent_skill(folder):
    assert validate(folder) == []


def test_their_own_tests_pass(backend):
    results = json.loads(cli("skills", "check", "--json", "--sandbox", backend).stdout)
    assert [result for result in results if not result["passed"]] == []
    tested = {result["skill"] for result in results if result["test"].startswith("test")}
    assert tested == {"edit_file", "load_table", "read_web_page", "web_search"}


async def test_web_search_gives_sources_and_keeps_the_key_outside(backend, start, provider, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", provider.url)
    grounding = {"groundingChunks": [{"web": {"uri": "https://example.org/a", "title": "A"}}]}
    provider.critique = {"candidates": [{"content": {"parts": [{"text": "Oslo."}]}, "groundingMetadata": grounding}]}
    run = (await start()).executor.execute
    found = await run("import json, os; from web_search import *; print(json.dumps(web_search('Capital?')))")
    assert json.loads(found.text) == {"answer": "Oslo.", "sources": [{"title": "A", "url": "https://example.org/a"}]}
    assert provider.bodies[0]["tools"] == [{"googleSearch": {}}]
    assert (await run("'GEMINI_API_KEY' in os.environ")).text == "False"


async def test_a_page_is_read_as_markdown(native, env, here):
    (here / "page.html").write_text("<h1>Prices</h1><script>x()</script><a href='more'>More</a>")
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=here)) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        result = await env.executor.execute(f"from read_web_page import *; print(read_web_page('{url}/page.html'))")
    assert result.text == f"# Prices\n\n[More]({url}/more)"
