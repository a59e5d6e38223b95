"""Finds the files that a task names."""

from __future__ import annotations

import os
import re
from itertools import islice

MAX_NAME = 200
MAX_ENDINGS = 200


def named_in(task: str) -> list[str]:
    """The files and modules of the working folder that the task names. Hidden ones may hold secrets."""
    named, rest = [], task
    for ending in islice(re.finditer(r"(?:\.[A-Za-z0-9]+)+", task), MAX_ENDINGS):
        # A name may hold spaces, or touch words in a script that has none, so the longest one that exists is taken.
        starts = range(max(0, ending.start() - MAX_NAME), ending.start())
        names = (task[n : ending.end()] for n in starts if not (n and re.match(r"[A-Za-z0-9_./]", task[n - 1])))
        if name := next(filter(os.path.isfile, names), ""):
            named.append(name)
            rest = rest.replace(name, " ")
    words = dict.fromkeys(word.rstrip(".") for word in re.findall(r"[\w./-]+", rest))
    modules = (f"{word.partition('.')[0]}.py" for word in words)
    real = dict.fromkeys(map(os.path.realpath, filter(os.path.isfile, [*named, *words, *modules])))
    inside = os.getcwd() + os.sep
    return [path for path in real if path.startswith(inside) and "/." not in path[len(inside) - 1 :]]
