"""Makes a lesson of findings, for a model whose own critique would garble them."""

import re
from collections.abc import Sequence

from ..common.text import one_line
from ..events import Finding, Step

MAX_LESSON = 600


def lesson_from_findings(what: str, findings: Sequence[Finding], steps: Sequence[Step]) -> str | None:
    """Join what went wrong with the findings that advise. The rest quote this task's data, and would mislead later.

    Without advice there is no lesson.
    """
    failed_code = _bare(steps[-1].code) if steps else ""
    # What the failed code already did is not the way out.
    advice = [f.text for f in findings if f.advises and not (f.code and _bare(f.code) in failed_code)]
    return one_line(" ".join([f"{one_line(what, 250).rstrip('.')}.", *advice[:2]]), MAX_LESSON) if advice else None


def _bare(code: str) -> str:
    return re.sub(r"""[\s'"]""", "", code)
