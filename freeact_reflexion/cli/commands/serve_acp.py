"""`serve acp`: offers the agent to an editor."""

import asyncio
import contextlib
import signal
from argparse import Namespace

from ...serve.acp.handshake import answer_initialize
from ...serve.acp.pipes import Pipes


async def main(arguments: Namespace) -> None:
    pipes = Pipes()
    with contextlib.suppress(NotImplementedError):  # Windows has no such signals.
        for name in {"SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
            asyncio.get_running_loop().add_signal_handler(signal.Signals[name], pipes.hang_up)
    await answer_initialize(pipes)

    from ...serve.acp.server import serve
    from ..chat.in_editor import front_end

    await serve(pipes, arguments, front_end())
