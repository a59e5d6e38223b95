"""What the wording of a task says about the job: whether it is one that was asked before, or changes its rule."""

import re

from ...memory.words import FILE_NAME, terms
from .periods import without_periods

_CORRECTS = re.compile(
    r"(?i)\b(rules?|policy|definition|instead|no longer|any ?more|from now on|going forward|wrong|mistake|forgot"
    r"|correction|actually|should(n't)?|must|never|(is|are) now|now (is|are|counts?)|(has|have) changed"
    r"|only (\w+ ){1,4}counts?|count only|count(s|ed)? as"
    r"|(don't|doesn't|not) count|ab (jetzt|sofort)|stattdessen|falsch|désormais|a partir de ahora)\b"
)
_NARROWS = re.compile(
    r"(?i)\b(exclud\w+|includ\w+|leav\w+ (\w+ ){0,3}out|left out|without|except|ignor\w+|skip|drop|subtract|deduct"
    r"|tak\w+ (\S+ ){0,3}off|minus|net of|either|too|as well|also|but|update\w*|chang\w+|redo|ohne|sans|sin)\b"
)
_NEW_RULE = re.compile(r"(?i)\b(rules?|policy|definition|from now on|going forward)\b")
_REPAIRS = re.compile(r"(?i)\b(repair|crash\w*|broke\w*|fails|in cents|total row|new (format|layout)|renamed)\b")


def asks_for_repair(task: str) -> bool:
    """Whether it is about inputs that look different, which is no reason for earlier results to change."""
    return bool(_REPAIRS.search(task)) and not _NEW_RULE.search(task)


def corrects(task: str) -> bool:
    """Whether it says outright that a rule is another now."""
    return bool(_CORRECTS.search(task))


def changes_rule(task: str) -> bool:
    """Whether it corrects the work, or says what to count and what not."""
    return corrects(task) or bool(_NARROWS.search(task))


def as_sentences(tasks: list[str]) -> str:
    """Several turns' tasks as one text."""
    return " ".join(
        [*(task if task.rstrip().endswith((".", "?", "!")) else f"{task}." for task in tasks[:-1]), tasks[-1]]
    )


def in_general(task: str) -> str:
    """The task without one month's files and dates."""
    return re.sub("the month,? the year", "the month", without_periods(FILE_NAME.sub("a file", task), "the {}"))


def subject_of(text: str) -> set[str]:
    """Its words, less those that differ from month to month."""
    return {term for term in terms(without_periods(FILE_NAME.sub(" ", text))) if not term.isdigit()}
