"""Runs one step of the install, and shows that it is alive: `step.py LABEL COMMAND…`.

The command's own output is shown only if it fails. This runs before anything is installed, so it imports nothing.
"""

import signal
import subprocess
import sys
import tempfile
import time

GAP_SECONDS = 1.5
INTERRUPTED = 130


def wait_visibly(process: subprocess.Popen, label: str) -> None:
    """A terminal's line is drawn again, and a log gets a new one."""
    began, end = time.monotonic(), "\r" if sys.stderr.isatty() else "\n"
    print(label, end=end, file=sys.stderr, flush=True)
    try:
        while True:
            try:
                process.wait(GAP_SECONDS)
                return
            except subprocess.TimeoutExpired:
                print(f"{label}: {time.monotonic() - began:.0f} s so far", end=end, file=sys.stderr, flush=True)
    finally:
        if sys.stderr.isatty():
            print(file=sys.stderr)


def main(label: str, command: list[str]) -> int:
    with tempfile.TemporaryFile() as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            wait_visibly(process, label)
        except KeyboardInterrupt:
            process.send_signal(signal.SIGINT)  # It has had it too, unless only this process was signalled.
            return INTERRUPTED
        if process.returncode:
            output.seek(0)
            sys.stderr.buffer.write(output.read())
        return process.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
