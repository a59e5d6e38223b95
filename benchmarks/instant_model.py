"""A Chat Completions server on loopback that plays a script, and notes each request as it arrives."""

import json
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from timing import now

OURS = str(Path(sys.executable).with_name("freeact-reflexion"))


class InstantModel(ThreadingHTTPServer):
    """It replies with each of `actions`, and then answers. Its first reply takes `thinking` seconds."""

    def __init__(self, actions: Sequence[str], thinking: float = 0) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.actions = actions
        self.thinking = thinking
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.arrivals: list[float] = []
        self.requests: list[dict[str, Any]] = []

    def serve(self, command: Sequence[str], folder: str, env: dict[str, str] | None = None) -> str:
        """Run a program to its end, and return its standard error. `arrivals` then count from its launch."""
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        with self:
            start = now()
            result = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)
            self.shutdown()
        self.arrivals = [arrival - start for arrival in self.arrivals]
        return result.stderr


def rival_command(venv: Path, program: str, url: str, task: str) -> list[str]:
    return [str(venv / "bin/python"), str(Path(__file__).resolve().with_name("rivals.py")), program, url, task]


def our_command(url: str, task: str, model: str = "openai/ours") -> list[str]:
    return [OURS, "run", task, "--model-name", model, "--base-url", url, "--sandbox", "docker", "--max-steps", "1000"]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: InstantModel

    def log_message(self, *_: Any) -> None:
        pass

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.arrivals.append(now())
        self.server.requests.append(body)
        if not self.path.endswith("/chat/completions"):  # Of another wire format, only the arrival is of interest.
            self.send_error(404)
            return
        number, actions = len(self.server.arrivals), self.server.actions
        time.sleep(self.server.thinking if number == 1 else 0)
        message = _reply(body["model"], actions[number - 1] if number <= len(actions) else None)
        choice = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        choice["delta" if body.get("stream") else "message"] = {"role": "assistant", **message}
        usage = {"prompt_tokens": 0, "completion_tokens": 1, "total_tokens": 1}
        text = json.dumps({"id": "c", "created": 1, "model": "m", "choices": [choice], "usage": usage})
        data = (f"data: {text}\n\ndata: [DONE]\n\n" if body.get("stream") else text).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if body.get("stream") else "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


def _reply(program: str, code: str | None) -> dict[str, Any]:
    if program == "smolagents":
        return {"content": f"<code>{code or 'final_answer(1)'}</code>"}
    if program == "ours" or not code:
        return {"content": f"```python\n{code}\n```" if code else "Done."}
    call = {"name": "ipybox_execute_ipython_cell", "arguments": json.dumps({"code": code})}
    return {"tool_calls": [{"index": 0, "id": code, "type": "function", "function": call}]}
