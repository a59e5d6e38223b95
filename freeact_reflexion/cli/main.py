"""The entry point: picks the command, and turns errors into a line and an exit status."""

import contextlib
import gc
import importlib
import io
import os
import sys
from typing import NoReturn

from ..common import lazy_sdks
from ..common.text import visible
from .arguments import PROGRAM, parse
from .terminal.error_messages import describe, exit_status
from .terminal.yes_or_no import agrees, can_ask, tell

INTERRUPTED = 130


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    gc.set_threshold(250_000)  # Importing an SDK makes many objects and no garbage.
    sys.setswitchinterval(0.0005)  # While a thread imports, each system call of the event loop waits this long.
    lazy_sdks.install()
    status = execute(sys.argv[1:])
    gc.freeze()  # Spares a last collection over all of them.
    sys.exit(status)


def execute(words: list[str]) -> int:
    try:
        status = _dispatch(words)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # The reader has left, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 0
    except Exception as error:
        if "--debug" in words:
            import traceback

            traceback.print_exc()
        with contextlib.suppress(OSError):
            print(visible(describe(error)), file=sys.stderr)
        return exit_status(error)
    return status


def _dispatch(words: list[str]) -> int:
    arguments = parse(words)
    if arguments.version:
        from importlib.metadata import version

        print(PROGRAM, version(PROGRAM))
        return 0
    import asyncio
    import threading

    if arguments.handler in ("run.main", "skill_run.run"):
        # They wait for a sandbox. Much of this import is reading certificates, which another core can do meanwhile.
        threading.Thread(target=importlib.import_module, args=["aiodocker"]).start()
    from ..app import config, folders

    given = config.complete(arguments, may_ask=can_ask())
    folders.settle(arguments, given, agrees if can_ask() else None, tell)
    module, _, function = arguments.handler.partition(".")
    result = getattr(importlib.import_module(f"{__package__}.commands.{module}"), function)(arguments)
    return (asyncio.run(result) if asyncio.iscoroutine(result) else result) or 0
