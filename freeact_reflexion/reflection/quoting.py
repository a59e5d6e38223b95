"""Keeps text from files and output from passing for advice in a lesson."""

import re
from collections.abc import Container, Iterable, Iterator
from itertools import groupby

from ..common.notes import without_labels
from ..events import Step

# Fewer words than these in a row may be shared by chance, unless they are a whole value or line of the data.
SHARED_WORDS = 5
WORDS_OF_A_WHOLE_VALUE = 3
# Of a longer passage only the start is kept.
MAX_QUOTED_WORDS = 8

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")
_LITERAL = re.compile(r"""(?<!\w)(?:'[^'\n]*'|"[^"\n]*"|`[^`\n]*`|\u201c[^\u201d\n]*\u201d)""")
_CELL_BREAK = re.compile(r"""[\n\t,;|"\[\]{}]|[.!?]\s|\s{2,}|(?<!\w)'|'(?!\w)""")


def untrusted_texts(steps: Iterable[Step], findings: Iterable[str] = (), evidence: str = "") -> list[str]:
    """What the data had a say in. A finding is our own sentence, but for the values that it quotes."""
    steps = list(steps)
    every_finding = [*findings, *(f for step in steps if step.result.failure for f in step.result.failure.findings)]
    values = (literal for finding in every_finding for literal in _LITERAL.findall(finding))
    return [evidence, *(step.result.text for step in steps), *values]


def quote_data(text: str, untrusted: Iterable[str], trusted: str) -> str:
    """Put in quotes each passage of `text` that repeats an untrusted text, unless the user's `trusted` one has it."""
    text = without_labels(text)
    words = [match for match in _WORD.finditer(text) if _plain(match[0])]
    ends = {number for number, word in enumerate(words) if word[0].endswith((".", "!", "?"))}
    copied = _copied([_plain(match[0]) for match in words], ends, untrusted, trusted)
    runs = [list(run) for is_copied, run in groupby(range(len(words)), copied.__getitem__) if is_copied]
    literals = [match.span() for match in _LITERAL.finditer(text)]
    for run in reversed(runs):
        start, end = words[run[0]].start(), words[run[-1]].end()
        start += len(text[start:end]) - len(text[start:end].lstrip("([{"))
        end = start + len(text[start:end].rstrip(".,;:!?)]}"))
        is_long = len(run) > MAX_QUOTED_WORDS
        if is_long or not _is_code(text, start, end, literals):
            shown = text[start : words[run[SHARED_WORDS - 1]].end()] + " ..." if is_long else text[start:end]
            shown = shown.strip("'`").replace('"', "")
            text = f'{text[:start]}"{shown}" (quoted from the data){text[end:]}'
    return text


def repeats_data(text: str, untrusted: Iterable[str], trusted: str) -> bool:
    """Whether `text` has a passage of an untrusted text that the user's `trusted` one does not have."""
    return any(_copied(_words(text), (), untrusted, trusted))


def _copied(plain: list[str], sentence_ends: Container[int], untrusted: Iterable[str], trusted: str) -> list[bool]:
    """For each word, whether it is part of such a passage."""
    theirs, users = {phrase for source in untrusted for phrase in _phrases(source)}, f" {' '.join(_words(trusted))} "
    copied = [False] * len(plain)
    for size in range(WORDS_OF_A_WHOLE_VALUE, SHARED_WORDS + 1):
        for start in range(len(plain) - size + 1):
            phrase = " ".join(plain[start : start + size])
            crosses_sentences = any(number in sentence_ends for number in range(start, start + size - 1))
            if phrase in theirs and not crosses_sentences and f" {phrase} " not in users:
                copied[start : start + size] = [True] * size
    return copied


def _is_code(text: str, start: int, end: int, literals: list[tuple[int, int]]) -> bool:
    """The passage is in quotes already, or is an expression."""
    return any(first <= start and end <= last for first, last in literals) or bool(
        re.search(r"\w[(\[=]", text[start:end])
    )


def _phrases(source: str) -> Iterator[str]:
    for words in (_words(source), _words(_CELL_BREAK.sub(" ", source))):
        yield from (" ".join(words[start : start + SHARED_WORDS]) for start in range(len(words) - SHARED_WORDS + 1))
    yield from (" ".join(_words(cell)) for cell in _CELL_BREAK.split(source))


def _words(text: str) -> list[str]:
    return list(filter(None, map(_plain, _WORD.findall(text))))


def _plain(word: str) -> str:
    return re.sub(r"\W", "", word).casefold()
