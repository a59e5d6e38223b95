"""Stands in for mistralrs. STAND_IN names how each kind of load behaves, as in "write=hang,read=hang"."""

import ctypes
import os
import threading
import time
from pathlib import Path
from types import SimpleNamespace

Which = SimpleNamespace(Plain=lambda folder, write_uqff=None, from_uqff=None: (write_uqff, from_uqff))
ChatCompletionRequest = dict


class Runner:
    def __init__(self, which, **_):
        target, source = which
        kind = "write" if target else "read" if source else "plain"
        if target:
            Path(target).write_text("weights")
        with open(os.environ["STAND_IN_LOG"], "a") as log:
            print(kind, os.getpid(), file=log)
        match dict(pair.split("=") for pair in os.environ["STAND_IN"].split(",") if pair).get(kind):
            case "hang":
                ctypes.PyDLL(None).pause()  # PyDLL keeps the GIL.
            case "compute":  # As in the engine, the main thread sleeps while another works.
                thread = threading.Thread(target=_compute)
                thread.start()
                thread.join()

    def tokenize_text(self, text, *_):
        return text.split()

    def max_sequence_length(self):
        return 4096

    def send_chat_completion_request(self, request):
        delta = SimpleNamespace(content="Yes.", reasoning_content=None)
        yield SimpleNamespace(choices=[SimpleNamespace(delta=delta, finish_reason="stop", stop_sequence=None)])


def _compute():
    os.nice(19)
    end = time.monotonic() + 1.5
    while time.monotonic() < end:
        pass
