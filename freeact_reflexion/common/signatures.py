"""Tells when two failures are the same error."""

import re

from ..events import Failure

_NOISE = re.compile(r"0x[0-9a-f]+|(?<![\w])\d+(?:\.\d+)?|(?<=/tmp/)[\w./-]+", re.IGNORECASE)
_SPECIFIC = re.compile(r"""['"`]\w""")


def signature(failure: Failure) -> str:
    """The error less what varies from run to run.

    A message that names nothing, such as a bare AssertionError, is told apart by its statement.
    """
    text = " ".join(failure.summary.split())[:300]
    if not _SPECIFIC.search(text) and failure.source:
        text += f" @ {' '.join(failure.source.split())[:120]}"
    return _NOISE.sub("#", text)


def kind(summary: str) -> str:
    """The exception's type."""
    return summary.partition(":")[0]
