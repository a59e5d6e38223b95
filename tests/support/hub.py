"""A model hub on loopback, which counts the bytes that it sends and can break off."""

import contextlib
import hashlib
import json
import re
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from huggingface_hub import constants

LARGE = (".safetensors", ".onnx")


class Hub(ThreadingHTTPServer):
    """`faults` has an entry for each coming download of a large file.

    ("cut", n) and ("hang", n) stop after n bytes, ("damage", n) changes byte n, and ("status", n) refuses.
    """

    def __init__(self, repositories):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.repositories = repositories
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.faults = []
        self.honours_ranges = True
        self.sent = Counter()
        self.sized = set()
        self.tokens = {"hub": set(), "storage": set()}
        self.closing = threading.Event()

    def stand_in(self, monkeypatch, cache):
        """Take the hub's place, for this process and for those that it starts."""
        monkeypatch.setenv("HF_ENDPOINT", self.url)
        monkeypatch.setenv("HF_HUB_CACHE", str(cache))
        monkeypatch.setattr(constants, "ENDPOINT", self.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
        template = f"{self.url}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        revision, name, content = self._file()
        self.server.sized.add(name)
        headers = {"X-Repo-Commit": "a" * 40 if revision == "main" else revision, "Content-Length": len(content)}
        if name.endswith(LARGE):
            etag = hashlib.sha256(content).hexdigest()
        else:
            etag = hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()
        self._begin(200, {**headers, "ETag": f'"{etag}"'})

    def do_GET(self):
        if self.path.startswith("/api/models/"):
            self._list_files()
        else:
            self._send_file()

    def _send_file(self):
        _, name, content = self._file()
        is_storage = self.path.endswith("?stored")
        self.server.tokens["storage" if is_storage else "hub"].add(self.headers["Authorization"])
        if name.endswith(LARGE) and not is_storage:  # As on the real hub, large files come from another host.
            location = f"http://localhost:{self.server.server_port}{self.path}?stored"
            self._begin(302, {"Location": location, "Content-Length": 0})
            return
        fault, number = self.server.faults.pop(0) if is_storage and self.server.faults else (None, None)
        if fault == "status":
            self._begin(number, {"Content-Length": 0})
            return
        if fault == "damage":
            content = content[:number] + bytes([content[number] ^ 1]) + content[number + 1 :]
        wanted = self.server.honours_ranges and re.fullmatch(r"bytes=(\d+)-", self.headers["Range"] or "")
        start = int(wanted[1]) if wanted else 0
        part = {"Content-Range": f"bytes {start}-{len(content) - 1}/{len(content)}"} if wanted else {}
        self._begin(206 if wanted else 200, {"Content-Length": len(content) - start, **part})
        body = content[start:][: number if fault in ("cut", "hang") else None]
        self.server.sent[name] += len(body)
        with contextlib.suppress(ConnectionError):
            self.wfile.write(body)
        if fault == "hang":
            self.server.closing.wait()

    def _list_files(self):
        files = self.server.repositories.get(self.path.removeprefix("/api/models/").partition("/tree/main")[0], {})
        entries = [{"type": "file", "path": name, "size": len(content), "oid": "0"} for name, content in files.items()]
        body = json.dumps(entries or {"error": "Repository not found"}).encode()
        self._begin(200 if files else 404, {"Content-Length": len(body)})
        self.wfile.write(body)

    def _file(self):
        model, revision, name = re.match(r"/(.+?)/resolve/(\w+)/([^?]+)", self.path).groups()
        return revision, name, self.server.repositories[model][name]

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *arguments):
        pass
