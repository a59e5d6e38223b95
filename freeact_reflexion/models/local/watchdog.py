"""A small program that kills the worker once its owner has gone: `watchdog.py OWNER_PID WORKER_PID`.

No thread of the worker can do that while the engine holds the GIL, and a killed owner cannot do it either.
"""

import contextlib
import sys
import time

import psutil

POLL_SECONDS = 0.25


def _is_alive(process: psutil.Process) -> bool:
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def main(owner_pid: int, worker_pid: int) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        worker = psutil.Process(worker_pid)
        with contextlib.suppress(psutil.NoSuchProcess):
            owner = psutil.Process(owner_pid)
            while _is_alive(owner) and _is_alive(worker):
                time.sleep(POLL_SECONDS)
        worker.kill()  # psutil makes sure that the id is still this process's.


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
