"""A script that starts the program by a fork, with its libraries loaded. Loading them is most of a short run.

Our own modules are imported anew for each run. A line of JSON on standard input asks for a run, and the answer is
a line with its exit status.
"""

import gc
import importlib
import json
import os
import runpy
import signal
import sys
import time

LIBRARIES = """
    aiodocker aiohttp asyncio chardet dulwich.ignore filelock genai_prices httpcore2 httpx2 markdown_it
    openai.resources.chat packaging.requirements psutil pydantic rich.console rich.markdown rich.syntax
    snowballstemmer yaml
"""


def serve():
    """Return only in a child, with what it is to run."""
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            return json.loads(line)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    sys.exit()


def become(words, env, cwd, streams):
    for number, path in enumerate(streams):
        with open(path, "ab" if number else "rb") as file:
            os.dup2(file.fileno(), number)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    os.chdir(cwd)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.argv[1:] = words
    runpy.run_module("freeact_reflexion.cli", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    for name in LIBRARIES.split():
        importlib.import_module(name)
    gc.freeze()
    become(**serve())
