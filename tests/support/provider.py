"""A loopback server that speaks each provider's wire format, and refuses what the provider would."""

import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from . import service_rules, wires

KEY = "sk-canary-123456"


@dataclass
class Say:
    """One reply. `stop` may be "length" or "refusal". `cut` may be "dropped", "early" or "error".

    `code` may be a list, for several calls at once.
    """

    text: str = ""
    code: str | list[str] | None = None
    thinking: str = ""
    stop: str = "end"
    cut: str = ""
    pause: float = 0

    @property
    def codes(self):
        return [self.code] if isinstance(self.code, str) else self.code or []


@dataclass
class Events:
    """A stream, event by event, for one that a well-behaved server would not send."""

    events: list


@dataclass
class Refuse:
    status: int
    message: str = "no"
    headers: dict = field(default_factory=dict)


class Provider(ThreadingHTTPServer):
    """Plays `replies` to requests for an action, and `critique` to all others."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies = []
        self.critique = "Read the findings, and use the name that they give."
        self.max_characters = None
        self.ollama = {
            "/api/version": {"version": "0.24.0"},
            "/api/show": {"capabilities": ["completion", "tools", "vision"], "model_info": {"x.context_length": 2**17}},
        }
        self.unknown_path_status = 404
        self.keeps_connections = False
        self.paths, self.clients = [], set()
        self.bodies, self.actions, self.headers, self.complaints = [], [], [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        pass  # Clients hang up on purpose.

    def play(self, *replies):
        """Return the flags that point the command line here."""
        self.replies = replies[0] if callable(replies[0]) else list(replies)
        return ["--model-name", "openai/test", "--base-url", f"{self.url}/v1"]

    def answer(self, body):
        text = json.dumps(body)
        self.bodies.append(body)
        if self.max_characters and len(text) > self.max_characters:
            return Refuse(400, "The prompt is too long for the context window.")
        if "You solve tasks" not in text:
            return self.critique
        self.actions.append(body)
        if callable(self.replies):
            return self.replies(body)
        return self.replies.pop(0) if self.replies else Refuse(400, "The script has run out.")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        known = self.server.ollama.get(self.path)
        self.send_json(200 if known else self.server.unknown_path_status, known or {}, {})

    def do_POST(self):
        data = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/token":  # Google's, for a service account.
            return self.send_json(200, {"access_token": KEY, "expires_in": 3600}, {})
        if self.path.startswith("/api/") and (self.path != "/api/chat" or not self.server.ollama):
            return self.do_GET()
        body, wire = json.loads(data), wires.for_path(self.path)
        self.server.headers.append(dict(self.headers))
        self.server.paths.append(self.path)
        self.server.clients.add(self.client_address)
        try:
            service_rules.check(wire, self.path, body)
        except AssertionError as error:
            self.server.complaints.append(str(error))
            reply = Refuse(400, f"malformed: {error}")
        else:
            reply = self.server.answer(body)
        if isinstance(reply, Refuse):
            self.send_json(reply.status, wire.refusal(reply.status, reply.message), reply.headers)
        elif isinstance(reply, Events):
            self.stream(wire, reply.events, Say())
        elif isinstance(reply, dict):
            self.send_json(200, reply, {})
        else:
            say = Say(reply) if isinstance(reply, str) else reply
            content, ending = wire.events(say, body)
            self.stream(wire, [*content, *{"error": [wire.ERROR], "": ending}.get(say.cut, [])], say)
        return None

    def send_json(self, status, value, headers):
        data = json.dumps(value).encode()
        self.begin(status, {"Content-Type": "application/json", "Content-Length": len(data), **headers})
        self.wfile.write(data)

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in {
            **headers,
            "Connection": "keep-alive" if self.server.keeps_connections else "close",
        }.items():
            self.send_header(name, str(value))
        self.end_headers()

    def stream(self, wire, events, say):
        self.begin(200, {"Content-Type": wire.CONTENT_TYPE, "Transfer-Encoding": "chunked"})
        for data in map(wire.encode, events):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
            time.sleep(say.pause)
        if say.cut != "dropped":
            self.wfile.write(b"0\r\n\r\n")
