"""A loopback server that speaks each provider's wire format, and refuses what the provider would."""

import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from . import wires

KEY = "sk-canary-123456"


@dataclass
class Say:
    """One reply. `stop` may be "length" or "refusal". `cut` may be "dropped", "early" or "error"."""

    text: str = ""
    code: str | None = None
    thinking: str = ""
    stop: str = "end"
    cut: str = ""
    pause: float = 0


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

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.headers.append(dict(self.headers))
        wire = wires.for_path(self.path)
        try:
            wire.check(body)
        except AssertionError as error:
            self.server.complaints.append(str(error))
            reply = Refuse(400, f"malformed: {error}")
        else:
            reply = self.server.answer(body)
        if isinstance(reply, Refuse):
            error = {"type": "error", "code": reply.status, "message": reply.message}
            self.send_json(reply.status, {"type": "error", "error": error}, reply.headers)
        elif isinstance(reply, dict):
            self.send_json(200, reply, {})
        else:
            self.stream(wire, body, Say(reply) if isinstance(reply, str) else reply)

    def send_json(self, status, value, headers):
        data = json.dumps(value).encode()
        self.begin(status, {"Content-Type": "application/json", "Content-Length": len(data), **headers})
        self.wfile.write(data)

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in {**headers, "Connection": "close"}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def stream(self, wire, body, say):
        self.begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        content, ending = wire.events(say, body)
        for event in [*content, *({"error": [wire.ERROR], "": ending}.get(say.cut, []))]:
            name = f"event: {event['type']}\n" if "type" in event else ""
            data = f"{name}data: {json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
            time.sleep(say.pause)
        if say.cut != "dropped":
            self.wfile.write(b"0\r\n\r\n")
