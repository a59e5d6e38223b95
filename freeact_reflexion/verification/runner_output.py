"""Reads the output of test runners and linters, to tell old failures from new ones."""

import re
from collections import Counter

# The first pattern that finds anything is used, so that a runner's summary outranks its tracebacks.
_PATTERNS = (
    r"^(?:FAILED|ERROR) \S+\.py\S*(?:\[.*?\])?",  # pytest
    r"^(?:FAIL|ERROR): .+",  # unittest
    r"^\s*--- FAIL: \S+|^test \S+ \.\.\. FAILED|^not ok .+",  # Go, Cargo, TAP
    r"^[A-Z]{1,5}\d{3,4} .+\n\s*--> [^:\n]+",  # ruff
    r"^\S+:\d+(?::\d+)?: (?!note:).+",  # flake8, mypy, compilers
    r"^\s*(?:FAIL|FAILED|ERROR)\b(?! \().*",
)
_PLACE = re.compile(r":\d+(?::\d+)?(?=:)|(?<=^not ok) \d+|\(?\d+(?:\.\d+)? ?m?s\b\)?|0x[0-9a-f]+|(?<=line )\d+")


def failure_marks(output: str) -> Counter[str]:
    """Each failure's name, less the line numbers and timings that any edit changes."""
    for pattern in _PATTERNS:
        if found := re.findall(pattern, output, re.MULTILINE):
            return Counter(map(_steady, found))
    return Counter()


def new_failures(before: str, after: str) -> list[str]:
    """Where either output names no failures, its lines are compared instead."""
    old, new = failure_marks(before), failure_marks(after)
    if not (old and new):
        old, new = (Counter(filter(None, map(_steady, text.splitlines()))) for text in (before, after))
    return list(new - old)


def _steady(line: str) -> str:
    return " ".join(_PLACE.sub("", line).split())
