"""The whole program, in Docker, beside its rivals: `python benchmarks/program.py SMOLAGENTS_VENV [FREEACT_VENV]`.

All talk to one instant model on loopback, and the times are when their requests arrive there. The sides take turns.
"""

import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import pexpect
from instant_model import OURS, InstantModel, our_command, rival_command
from timing import now, report

ROUNDS = 9
STEPS = 50
TASK = "Count."
# Each has an SDK of its own to import. The address is never called before a message is sent.
OTHER_WIRES = ("anthropic/claude-next", "gemini/gemini-next", "azure/deployment")
CHAT = ["--model-name", "openai/ours", "--base-url", "http://127.0.0.1:9/v1", "--sandbox", "docker"]


def play(program: str, venv: Path, folder: str, steps: int, thinking: float = 0) -> tuple[float, list[float]]:
    """The time from launch to the first action's result, less the model's own, and that of each later step."""
    model = InstantModel([f"print({number})" for number in range(steps)], thinking)
    if program == "ours":
        errors = model.serve(our_command(model.url, TASK), folder)
    else:
        env = {**os.environ, "PATH": f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}"}
        errors = model.serve(rival_command(venv, program, model.url, TASK), folder, env)
    assert len(model.arrivals) == steps + 1, errors
    return model.arrivals[1] - 1000 * thinking, [b - a for a, b in itertools.pairwise(model.arrivals[1:])]


def first_request_ms(name: str, folder: str) -> float:
    model = InstantModel([])
    errors = model.serve([*our_command(model.url, TASK, name), "--api-key", "none"], folder)
    assert model.arrivals, errors
    return model.arrivals[0]


def help_ms(program: str) -> float:
    start = now()
    subprocess.run([program, "--help"], capture_output=True, check=True)
    return now() - start


def typing_ms(folder: str) -> float:
    """Until the chat has drawn what was typed at its prompt."""
    start = now()
    with pexpect.spawn(OURS, [*CHAT, "--workspace-path", "workspace"], cwd=folder, timeout=30) as chat:
        chat.delaybeforesend = None
        chat.expect_exact("\x1b[?2004h")  # The prompt has the terminal, which no longer echoes by itself.
        chat.send("Ω")
        chat.expect_exact("Ω".encode())
        taken = now() - start
        chat.send("\x15/quit\r")
        chat.expect(pexpect.EOF)
    return taken


def compare(rival: str, venv: Path, folder: str) -> None:
    runs = [[play(program, venv, folder, STEPS) for program in ("ours", rival)] for _ in range(ROUNDS)]
    ours, theirs = zip(*runs, strict=True)
    report("Launch to first result", median(run[0] for run in ours), rival, median(run[0] for run in theirs))
    steps = [median(gap for run in side for gap in run[1]) for side in (ours, theirs)]
    report(f"Each of {STEPS} steps", steps[0], rival, steps[1])


def main(folder: str, smolagents: Path, freeact: Path | None = None) -> None:
    theirs = str(smolagents / "bin/smolagent")
    rounds = [(help_ms(OURS), typing_ms(folder), help_ms(theirs)) for _ in range(ROUNDS)]
    our_help, typing, their_help = map(median, zip(*rounds, strict=True))
    report("--help", our_help, "smolagents", their_help)
    report("The chat accepts typing", typing, "smolagents' --help", their_help)
    compare("smolagents", smolagents, folder)
    slow = [[play(side, smolagents, folder, 1, 1)[0] for side in ("ours", "smolagents")] for _ in range(ROUNDS)]
    ours, rivals = map(median, zip(*slow, strict=True))
    report("Launch to first result, less 1 s of thinking", ours, "smolagents", rivals)
    for name in OTHER_WIRES:
        pairs = [(first_request_ms(name, folder), first_request_ms("openai/ours", folder)) for _ in range(ROUNDS)]
        other, usual = map(median, zip(*pairs, strict=True))
        report(f"Launch to first request with {name}", other, "Chat Completions", usual)
    gaps = play("ours", smolagents, folder, 510)[1]
    report("Step 500", median(gaps[490:509]), "our step 10", median(gaps[:19]))
    if freeact:
        compare("freeact", freeact, folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch, *(Path(venv).absolute() for venv in sys.argv[1:]))
