"""`--otel-endpoint`, against a real collector and against loopback servers that misbehave."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from support import PROGRAM, ROOT, cli, code, need, wait_until
from support.editor import editor
from support.terminal import Terminal

from freeact_reflexion.telemetry.hook import CONTENT_VARIABLE


class Receiver(ThreadingHTTPServer):
    """Keeps what is posted, and answers with `status`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.status, self.posts = f"http://127.0.0.1:{self.server_port}", 200, []

    @property
    def body(self):
        return b"".join(body for _, body in self.posts)

    @property
    def spans(self):
        resources = ExportTraceServiceRequest.FromString(self.body).resource_spans
        return [span for resource in resources for scope in resource.scope_spans for span in scope.spans]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts.append((self.path, body))
        self.send_response(self.server.status)
        self.end_headers()


@pytest.fixture
def receiver():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def run(provider, kind):
    flags = provider.play(lambda body: "Mango." if len(body["messages"]) > 2 else code("6 * 7"))
    return ["run", *flags, "--sandbox", kind]


def free_ports(count):
    servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [server.getsockname()[1] for server in servers]
    for server in servers:
        server.close()
    return ports


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def test_a_real_collector_shows_the_trace(run):
    program = shutil.which("otel-tui", path=f"{ROOT}/.venv/collector/bin{os.pathsep}{os.environ['PATH']}")
    need(not program and "run .ci/collector")
    http, grpc = free_ports(2)
    flags = ["--host", "127.0.0.1", "--http", str(http), "--grpc", str(grpc), "--disable-internal-metrics"]
    viewer = Terminal([program, *flags], columns=200, AUTH_TOKEN="for-this-test")
    try:
        wait_until(lambda: viewer.text and is_listening(http))
        variables = {"OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Bearer%20for-this-test", "OTEL_SERVICE_NAME": "books"}
        result = cli(*run, "Go.", "--otel-endpoint", f"http://127.0.0.1:{http}", env=variables)
        assert result.stdout == "Mango.\n"
        assert "Traces" not in result.stderr
        viewer.sees("service.name: books")
        viewer.sees("span count: 4")
        viewer.process.send("\r")
        viewer.sees("▼invoke_agent")
        viewer.sees("└ execute_tool run_python")
        viewer.sees("└ chat test", count=2)
        viewer.sees("freeact.status: unverified")
    finally:
        viewer.process.terminate(force=True)


def test_a_batch_sends_a_trace_for_each_task_and_a_dotenv_cannot_switch_content_on(run, receiver, here):
    (here / "tasks.txt").write_text("Apple.\nBanana.\n")
    (here / ".env").write_text(f"{CONTENT_VARIABLE}=true\nOTEL_EXPORTER_OTLP_TRACES_ENDPOINT={receiver.url}/other\n")
    assert cli(*run, "--batch", "tasks.txt", "--otel-endpoint", f"{receiver.url}/otlp/").returncode == 0
    assert len(receiver.spans) == 8
    assert len({span.trace_id for span in receiver.spans}) == 2
    assert {path for path, _ in receiver.posts} == {"/otlp/v1/traces"}
    assert b"Mango" not in receiver.body


def test_chat_sends_its_last_turn_as_it_ends(run, receiver):
    variables = {"FREEACT_OTEL_ENDPOINT": f"{receiver.url}/v1/traces", CONTENT_VARIABLE: "true"}
    assert cli("chat", *run[1:], stdin="Go.\n", env=variables).returncode == 0
    assert [span.name for span in receiver.spans][-1:] == ["invoke_agent"]
    assert {path for path, _ in receiver.posts} == {"/v1/traces"}
    assert b"Mango" in receiver.body


async def test_an_editors_turn_is_traced(run, receiver, here):
    (project := here / "project").mkdir()
    async with editor(*run[1:], "--no-approve", "--otel-endpoint", receiver.url) as client:
        await client.ask(await client.open(project), "Go.")
    assert [span.name for span in receiver.spans] == [
        "chat test",
        "execute_tool run_python",
        "chat test",
        "invoke_agent",
    ]


def test_without_our_setting_nothing_is_sent_or_imported(run, receiver):
    variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "PYTHONPROFILEIMPORTTIME": "1"}
    result = cli(*run, "Go.", env=variables)
    assert result.stdout == "Mango.\n"
    assert "freeact_reflexion.app.launch" in result.stderr
    assert "telemetry" not in result.stderr
    assert not receiver.posts


def test_a_folders_endpoint_needs_consent(run, receiver, here):
    (here / ".env").write_text(f"FREEACT_OTEL_ENDPOINT={receiver.url}\n")
    terminal = Terminal([*PROGRAM, *run, "Go."], columns=200)
    terminal.sees(f"FREEACT_OTEL_ENDPOINT = {receiver.url}")
    terminal.process.send("n\r")
    terminal.sees("unverified")
    wait_until(lambda: terminal.text and not terminal.process.isalive())
    assert not receiver.posts


@pytest.mark.parametrize(
    ("fault", "said"),
    [("closed", "cannot be reached"), ("silent", "did not answer"), ("refusing", "answered with status 401")],
)
def test_a_faulty_collector_costs_one_notice(run, receiver, fault, said):
    # The exit would outlast the test's own limit if it waited for the exporter. The header is malformed.
    variables = {"OTEL_EXPORTER_OTLP_TIMEOUT": "1000", "OTEL_EXPORTER_OTLP_HEADERS": "Bearer hush-hush"}
    receiver.status = 401
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if fault == "silent":
            server.listen()
        url = receiver.url if fault == "refusing" else f"http://127.0.0.1:{server.getsockname()[1]}"
        result = cli(*run, "Go.", "--json", "--otel-endpoint", url, env=variables)
    assert result.returncode == 0
    assert json.loads(result.stdout)["answer"] == "Mango."
    assert result.stderr.count("Traces may be lost") == 1
    assert said in " ".join(result.stderr.split())
    assert "hush" not in result.stderr
    assert "Traceback" not in result.stderr


def test_a_wrong_url_and_a_missing_extra_are_explained(run, receiver):
    for url in ("127.0.0.1:4318", "http://me:word@127.0.0.1:1", "http://127.0.0.1:99999"):
        result = cli(*run, "Go.", "--otel-endpoint", url)
        assert result.returncode == 2
        assert "a URL such as" in result.stderr
    program = "import sys; sys.modules['opentelemetry'] = None; from freeact_reflexion.cli.main import main; main()"
    command = [sys.executable, "-c", program, *run, "Go.", "--otel-endpoint", receiver.url]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2
    assert "pip install '.[otel]'" in result.stderr
