"""Decides whether later actions really got past a failure, and what they changed to do so.

An action gets past a failure when it does the failed statement's work, in the open, and succeeds.
Looking at the data is not doing the work, and catching or dodging the error is not in the open.
"""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ..common.syntax import parse
from ..common.text import shorten
from ..events import Step

MIN_SIMILARITY = 0.6
MAX_FIX = 500

_TOKEN = re.compile(r"\w+")
_LOOKS_UP = re.compile(r"[\w)\]]\[")
# Ways to make an error go away by losing the data that raised it.
_DODGE = re.compile(
    r"""\.get\(|\bgetattr\([^()]*,[^()]*,|\bhasattr\(|\bsuppress\(|errors=['"](?:ignore|coerce|replace)"""
    r"""|on_bad_lines=['"](?:skip|warn)|error_bad_lines=False|ignore_errors=True|\|\| *true"""
)
_PRINTED_ERROR = re.compile(r"^(\w*(Error|Exception)\b|Traceback)", re.MULTILINE)


def fix_for(failed: Step, later: Sequence[Step], verified: bool) -> str | None:
    """The new lines with which `later` got past the failure, or None if it did not.

    In a verified attempt a wholly different approach counts too, as long as it hides nothing.
    """
    failure = failed.result.failure
    assert failure
    working = [step for step in later if step.result.status == "ok"]
    for index, step in enumerate(working):
        if _redoes(step, failed, failure.source or failed.code):
            return new_lines([failed], working[: index + 1])
    if verified and working and not _hides(working[-1], failed):
        return new_lines([failed], working)
    return None


def new_lines(before: Sequence[Step], after: Sequence[Step]) -> str:
    """What `after` runs and `before` did not, leaving out lines that only look at things."""
    seen = {_plain(line) for step in before for line in step.code.splitlines()}
    fresh = []
    for step in after:
        for line in step.code.splitlines():
            looks = line.lstrip().startswith("#") or (step is not after[-1] and line.startswith("print("))
            if _plain(line) and _plain(line) not in seen and not looks:
                fresh.append(line)
                seen.add(_plain(line))
    # A model that copies these lines needs their imports too.
    words = set(_TOKEN.findall(" ".join(fresh)))
    imports = (line for step in after for line in step.code.splitlines() if line.startswith(("import ", "from ")))
    needed = dict.fromkeys(line for line in imports if line not in fresh and line.split()[-1] in words)
    return shorten("\n".join([*needed, *fresh]), MAX_FIX)


def _plain(line: str) -> str:
    return "".join(line.split()).replace('"', "'")


def _redoes(step: Step, failed: Step, source: str) -> bool:
    tree, old_tree = parse(step.code), parse(failed.code)
    still_fails = step.result.failed_commands or _PRINTED_ERROR.search(step.result.output)
    if tree is None or _dodges(step, failed) or still_fails:
        return False
    if old_tree is None:  # A syntax error: any similarity of the whole will do.
        return _similarity(failed.code, step.code) >= MIN_SIMILARITY
    old_guards = {guard for text, guards in _statements(old_tree) if source in text for guard in guards}
    return any(
        _similarity(source, text) >= MIN_SIMILARITY and len(guards) <= len(old_guards)
        for text, guards in _statements(tree)
    )


def _hides(step: Step, failed: Step) -> bool:
    def catches(code: str) -> int:
        return sum(map(_swallows, ast.walk(parse(code) or ast.Pass())))

    return _dodges(step, failed) or catches(step.code) > catches(failed.code)


def _dodges(step: Step, failed: Step) -> bool:
    return bool(Counter(_DODGE.findall(step.code)) - Counter(_DODGE.findall(failed.code)))


def _swallows(node: ast.AST) -> bool:
    return isinstance(node, ast.ExceptHandler) and not isinstance(node.body[-1], ast.Raise)


def _statements(node: ast.AST, guards: tuple[int, ...] = ()) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Each simple statement or header, with the lines of the `try` and `if` that may skip it."""
    for child in ast.iter_child_nodes(node):
        inner = guards
        if isinstance(child, ast.If) and "__name__" in ast.unparse(child.test):
            pass
        elif isinstance(child, ast.If) or any(map(_swallows, getattr(child, "handlers", []))):
            inner = (*guards, getattr(child, "lineno", 0))
        if isinstance(child, ast.expr | ast.withitem) or (isinstance(child, ast.stmt) and not hasattr(child, "body")):
            conditional = tuple(n.lineno for n in ast.walk(child) if isinstance(n, ast.IfExp))
            yield ast.unparse(child), guards + conditional
        else:
            yield from _statements(child, inner)


def _similarity(old: str, new: str) -> float:
    """The share of the old statement's words that the new one still has. Printing is not work."""
    if _LOOKS_UP.search(old) and not _LOOKS_UP.search(new):
        return 0.0  # Asking whether a key is there is not using it.
    wanted = set(_TOKEN.findall(old)) - {"print"}
    return len(wanted & set(_TOKEN.findall(new))) / len(wanted) if wanted else 0.0
