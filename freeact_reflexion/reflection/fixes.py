"""Decides whether later actions really got past a failure, and what they changed to do so.

An action gets past a failure when it does the failed statement's work, in the open, and succeeds.
Looking at the data is not doing the work, and catching or dodging the error is not in the open.
"""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ..common.syntax import parse
from ..events import Step
from .ran import in_effect, statements_of

MIN_SIMILARITY = 0.6
MAX_FIX = 700

_TOKEN = re.compile(r"\w+")
_LOOKS_UP = re.compile(r"[\w)\]]\[")
# Ways to make an error go away by losing the data that raised it.
_DODGE = re.compile(
    r"""\.get\(|\bgetattr\([^()]*,[^()]*,|\bhasattr\(|\bsuppress\(|errors=['"](?:ignore|coerce|replace)"""
    r"""|on_bad_lines=['"](?:skip|warn)|error_bad_lines=False|ignore_errors=True|\|\| *true"""
)
_PRINTED_ERROR = re.compile(r"^(\w*(Error|Exception)\b|Traceback)", re.MULTILINE)


def worked(step: Step) -> bool:
    """It raised nothing, and none of its commands or printed lines tell of an error."""
    result = step.result
    return result.status == "ok" and not (result.failed_commands or _PRINTED_ERROR.search(result.output))


def fix_for(failed: Step, working: Sequence[Step], verified: bool) -> str | None:
    """The new code with which later `working` steps got past the failure, or None if they did not.

    In a verified attempt a wholly different approach counts too, as long as it hides nothing.
    """
    failure = failed.result.failure
    assert failure
    for count in range(1, len(working) + 1):
        if _redoes(working[:count], failed, failure.source or failed.code):
            return new_code([failed], working[:count])
    if verified and in_effect(working) and not _hides(working[-1], failed):
        return new_code([failed], working)
    return None


def new_code(before: Sequence[Step], after: Sequence[Step]) -> str:
    """The whole statements that `after` ran and `before` did not have: the last ones, if not all fit."""
    seen = {_plain(statement.text) for step in before for statement in statements_of(step)}
    ran = in_effect(after)
    imports = dict.fromkeys(s.text for s in ran if isinstance(s.node, ast.Import | ast.ImportFrom))
    fresh = list(dict.fromkeys(s.text for s in ran if _plain(s.text) not in seen))
    for start in range(len(fresh)):
        words = set(_TOKEN.findall(" ".join(fresh[start:])))
        # A model that copies this code needs its imports too.
        needed = (line for line in imports if line not in fresh[start:] and line.split()[-1] in words)
        if len(code := "\n".join([*needed, *fresh[start:]])) <= MAX_FIX:
            return code
    return ""


def _plain(code: str) -> str:
    return "".join(code.split()).replace('"', "'")


def _redoes(steps: Sequence[Step], failed: Step, source: str) -> bool:
    """Whether the last of these steps does the failed statement's work, itself or through a function of theirs."""
    last, old_tree = steps[-1], parse(failed.code)
    ran = [s for s in in_effect(steps) if (s.step is last or s.is_definition) and not _dodges(s.step, failed)]
    if old_tree is None:  # A syntax error: any similarity of the whole will do.
        return _similarity(failed.code, "\n".join(s.text for s in ran)) >= MIN_SIMILARITY
    old_guards = {guard for text, guards in _statements(old_tree) if source in text for guard in guards}
    return any(
        _similarity(source, text) >= MIN_SIMILARITY and len(guards) <= len(old_guards)
        for text, guards in _statements(ast.Module([s.node for s in ran], []))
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
