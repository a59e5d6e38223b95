"""Makes a lesson of findings, for a model whose own critique would garble them."""

import re
from collections.abc import Sequence

from ..common.text import one_line
from ..events import Step
from .reflector import MAX_CRITIQUE

_ADVISES = re.compile(r"\b(use|(read|open) it with|start with|loop over|nearest is|further in)\b", re.I)
_ADVISED_CALL = re.compile(r"\b(?:use|it with) (?:\w+ = )?(.*\))")


def as_lesson(what: str, findings: Sequence[str], steps: Sequence[Step]) -> str:
    """Only the findings that advise. The rest quote this task's data, and would be false of the next."""
    code = _bare(steps[-1].code) if steps else ""
    advice = [finding for finding in findings if _ADVISES.search(finding) and not _is_heeded(finding, code)][:2]
    return one_line(" ".join([f"{one_line(what, 250).rstrip('.')}.", *advice]), MAX_CRITIQUE)


def _is_heeded(finding: str, code: str) -> bool:
    """What the failed code already did is not the way out."""
    call = _ADVISED_CALL.search(finding)
    return bool(call and _bare(call[1]) in code)


def _bare(code: str) -> str:
    return re.sub(r"""[\s'"]""", "", code)
