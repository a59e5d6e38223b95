"""The whole program, in Docker, beside smolagents and freeact: `python benchmarks/program.py THEIR_VENV`.

All three talk to one instant model on loopback, and the times are when their requests arrive there.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median
from typing import Any

from timing import report

OURS = str(Path(sys.executable).with_name("freeact-reflexion"))


class Instant(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Any

    def log_message(self, *_: Any) -> None:
        pass

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.arrivals.append(1000 * time.perf_counter())
        number = len(self.server.arrivals)
        message = reply(body["model"], f"print({number})" if number <= self.server.steps else None)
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


def reply(program: str, code: str | None) -> dict[str, Any]:
    if program == "smolagents":
        return {"content": f"<code>{code or 'final_answer(1)'}</code>"}
    if program == "ours" or not code:
        return {"content": f"```python\n{code}\n```" if code else "Done."}
    call = {"name": "ipybox_execute_ipython_cell", "arguments": json.dumps({"code": code})}
    return {"tool_calls": [{"index": 0, "id": code, "type": "function", "function": call}]}


def play(program: str, steps: int, rivals: Path, folder: str) -> tuple[float, list[float]]:
    """The time from launch to the first action's result, and that of each later step."""
    server: Any = ThreadingHTTPServer(("127.0.0.1", 0), Instant)
    server.arrivals, server.steps = [], steps
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    command, env = [str(rivals / "python"), str(Path(__file__).resolve().with_name("rivals.py")), program, url], None
    if program == "ours":
        command = [OURS, "run", "Count.", "--model-name", "openai/ours", "--base-url", url]
        command += ["--sandbox", "docker", "--max-steps", "1000"]
    else:
        env = {**os.environ, "PATH": f"{rivals}{os.pathsep}{os.environ['PATH']}"}
    start = 1000 * time.perf_counter()
    result = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)
    server.shutdown()
    assert len(server.arrivals) == steps + 1, result.stderr
    return server.arrivals[1] - start, [b - a for a, b in itertools.pairwise(server.arrivals)]


def help_ms(program: str) -> float:
    start = time.perf_counter()
    subprocess.run([program, "--help"], capture_output=True, check=True)
    return 1000 * (time.perf_counter() - start)


def main(rivals: Path, folder: str) -> None:
    mine, theirs = (median(help_ms(program) for _ in range(7)) for program in (OURS, str(rivals / "smolagent")))
    report("--help", mine, "smolagents", theirs)
    runs = [{p: play(p, 50, rivals, folder) for p in ("ours", "smolagents", "freeact")} for _ in range(3)]
    launch = {program: median(run[program][0] for run in runs) for program in runs[0]}
    step = {program: median(gap for run in runs for gap in run[program][1]) for program in runs[0]}
    for rival in ("smolagents", "freeact"):
        report("Launch to first result", launch["ours"], rival, launch[rival])
        report("Each of 50 steps", step["ours"], rival, step[rival])
    gaps = play("ours", 510, rivals, folder)[1]
    report("Step 500", median(gaps[491:510]), "our step 10", median(gaps[1:20]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).absolute() / "bin", scratch)
