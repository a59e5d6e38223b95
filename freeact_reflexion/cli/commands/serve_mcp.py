"""`serve mcp`: offer the sandbox and the skills to an MCP client. Standard output gets only the protocol."""

from argparse import Namespace

from ...serve.mcp.server import serve
from ..terminal.yes_or_no import can_ask, tell


async def main(arguments: Namespace) -> None:
    if can_ask():
        tell("This is an MCP server, for another program to start. It waits for messages; Ctrl-C ends it.")
    await serve(arguments)
