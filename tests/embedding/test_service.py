"""examples/service.py, as its clients see it, over a clean shutdown and a kill."""

import contextlib
import json
import socket
import subprocess
import sys
import urllib.error
import urllib.request

from support import ROOT, code
from support.provider import KEY

ACTIONS = ["total = sum(amounts)", "total += 1; name = account_name()"]


class Service:
    def __init__(self, exits):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        command = [sys.executable, "-u", ROOT / "examples/service.py", str(self.port)]
        self.process = exits.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        exits.callback(self.process.terminate)
        self.process.stdout.readline()

    def __call__(self, path, **body):
        """The last line of the response."""
        try:
            reply = urllib.request.urlopen(
                f"http://127.0.0.1:{self.port}/{path}", json.dumps(body).encode() if body else None
            )
        except urllib.error.HTTPError as refusal:
            reply = refusal
        with reply:
            self.lines = list(map(json.loads, reply))
        return self.lines[-1]


def test_two_users_are_asked_and_their_requests_outlast_a_shutdown_and_a_kill(provider, monkeypatch, kind):
    def act(body):
        done = sum(message["role"] == "assistant" and "total" in json.dumps(message) for message in body["messages"])
        return code(ACTIONS[done]) if done < len(ACTIONS) else "Done."

    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    provider.play(act)
    with contextlib.ExitStack() as exits:
        service = Service(exits)
        anns = service("ann/tasks", task="Add up.", inputs={"amounts": [12, 29]})
        assert [line["type"] for line in service.lines[:2]] == ["TurnStarted", "InputsGiven"]
        bobs = service("bob/tasks", task="Add up.", inputs={"amounts": [6]})
        assert (anns["type"], anns["code"]) == ("ApprovalRequested", ACTIONS[0])
        assert "no open request" in service(f"bob/approvals/{anns['id']}", run=True)["error"]
        assert "still running" in service("ann/tasks", task="More.")["error"]
        second = service(f"ann/approvals/{anns['id']}", run=True)
        assert second["code"] == ACTIONS[1]
        assert service("ann/messages", text="Be brief.") == {}
        service.process.kill()
        service.process.wait()

        service = Service(exits)
        assert [request["id"] for request in service("ann/approvals")] == [second["id"]]
        assert "no open request" in service(f"ann/approvals/{anns['id']}", run=True)["error"]
        call = service(f"ann/approvals/{second['id']}", run=True)
        assert (call["kind"], call["code"]) == ("tool", "account_name()")
        response = service(f"ann/approvals/{call['id']}", run=True)["response"]
        assert (response["text"], len(response["steps"])) == ("Done.", 2)
        assert "Be brief." in provider.actions[-1]["messages"][-1]["content"]
        assert [service("ann/variables/total"), service("ann/variables/name")] == [42, "ann"]
        bobs = service(f"bob/approvals/{bobs['id']}", run=True)
        service.process.terminate()
        assert service.process.wait() == 0

        service = Service(exits)
        assert service(f"bob/approvals/{bobs['id']}", run=False, reason="Enough.")["response"]["text"] == "Done."
        assert "Enough." in json.dumps(provider.actions[-1])
        assert "Be brief." not in json.dumps(provider.actions[-1])
        assert service("bob/variables/total") == 6
        assert "no variable name" in service("bob/variables/name")["error"]
