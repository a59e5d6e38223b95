"""Finding a local model, through the hub's own client, on a loopback mirror that serves only the main branch."""

import importlib.util
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import need

from freeact_reflexion import InputError, LocalModel

REPOSITORIES = {
    "maker/whole": ["config.json", "model.safetensors", "README.md", "onnx/config.json"],
    "maker/pickled": ["config.json", "pytorch_model.bin"],
}


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        names = REPOSITORIES.get(self.path.removeprefix("/api/models/").partition("/tree/main")[0])
        entries = [{"type": "file", "path": name, "size": 2, "oid": "0"} for name in names or ()]
        body = json.dumps(entries or {"error": "Repository not found"}).encode()
        self.send_response(200 if names else 404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_HEAD(self):
        self.server.sized.add(self.path.partition("/resolve/main/")[2])
        self.send_response(200)
        for name, value in {"X-Repo-Commit": "a" * 40, "ETag": '"0"', "Content-Length": "2"}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def mirror(monkeypatch, tmp_path):
    need(not importlib.util.find_spec("mistralrs") and "the `local` extra is not installed")
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.sized = set()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        yield server
        server.shutdown()


async def prepare(name):
    model = LocalModel(name)
    try:
        await model.prepare()
    finally:
        model.close()


async def test_only_the_files_that_the_engine_needs_are_looked_up(mirror):
    await prepare("maker/whole")
    assert mirror.sized == {"config.json", "model.safetensors"}


@pytest.mark.parametrize(("name", "cause"), [("maker/absent", "Check the name"), ("maker/pickled", "no safetensors")])
async def test_a_model_that_cannot_be_had_is_refused_with_the_cause(mirror, name, cause):
    with pytest.raises(InputError, match=cause):
        await prepare(name)
