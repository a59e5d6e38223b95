"""A command's question, which can only be asked at a terminal."""

import sys

from ...common.text import visible


def can_ask() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))


def tell(text: str) -> None:
    """On standard error, which leaves standard output to the command's result."""
    print(visible(text), file=sys.stderr, flush=True)


def agrees(question: str) -> bool:
    print(f"{visible(question)} y(es), n(o): ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
