"""Tells the user's own words from all other text, since only those may become a rule unasked."""

import ast
import re
import unicodedata
from collections.abc import Iterable

from ..common.syntax import parse
from ..memory.words import are_close

_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_ENDS = " \n.,;:!。"
# A quotation may not start or end inside a word, a number or a contraction. Some scripts have no spaces.
_LETTER = "[^\\W\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"
_SPLITS_A_WORD = re.compile(rf"(?<={_LETTER})['.,-]?{_LETTER}|(?<={_LETTER}['.,-]){_LETTER}|(?<=\d)%|(?<=-)\d")
_SENTENCE_END = re.compile(r"[.!?](?:\s|$)|[。\n]")
_CLAUSE_END = re.compile(r"[;:,](?: |$)|[、()\u2013\u2014]| - ")
_ASIDE = re.compile(r"\b(don'?t|do not|never) forget\b|\b(didn'?t|did not|don'?t|do not) know\b")
_NEGATION = re.compile(
    r"\b(not|never|no|cannot|(do|does|did|ca|wo|should|must)nt|stop|avoid|nicht|nie|niemals|kein\w*|ne|jamais|nunca|не)\b"
    r"|n't\b|[不别勿]"
)
# These hold across a comma, as in "never, ever delete it".
_HOLDS_FOR_THE_SENTENCE = re.compile(
    r"(^|\W)(never|do not|don'?t|must not) ?[,(]|\b(this once|this time only|for now)\b"
)
_EXCEPTION = re.compile(
    r"\b(unless|except|but not|but only|only if|only when|this once|this time only|ausser|sauf|salvo|excepto)\b"
    r"|^ (if|when|where|only|for(?! (next|later|(the )?future)))\b"
)

_LASTING = re.compile(r"\b(always|never|from now on|in (the )?future|every (time|month|week)|must|remember)\b")
_STATES = re.compile(
    r"\w (is|are|means?|should(?! be \W?\d)|starts?|ends?|counts?|(do|does)(n't| not) count) \w"
    r"|^(please )?(exclude|include|ignore|skip|leave out|round|treat|count|use \w+,? (not|instead))\b"
    r"|^(please )?(drop|subtract|deduct|multiply|divide|average|weight|cap|convert|only)\b"
    r"|\b(we (only |don't |do not )?(count|report|use|quote|book|mean|go by|leave|take|treat|define|call))\b"
)
_BLAMES = re.compile(r"^(it|it's|that|this|these|those|i never|you (always|never))\b|\b(wrong|incorrect|this time)\b")
_COMPLAINS = re.compile(
    r"^the (answer|result|total|number|output|chart|plot)s?\b|\b(you|your|too|off|bad|ugly|missing|broken|not right)\b"
)


def is_typed(text: str, messages: Iterable[str]) -> bool:
    """Whether `text` quotes one of the messages, with no negation or exception left out. One word says too little."""
    quoted = _plain(text).strip(_ENDS)
    pattern = re.compile(r"\s+".join(map(re.escape, quoted.split())))
    is_phrase = len(quoted.split()) > 1 or (len(quoted) > 3 and not quoted.isascii())
    return is_phrase and any(_quotes(pattern, _plain(message)) for message in messages)


def sentences_like(paraphrase: str, message: str) -> str:
    """The user's own sentences for what a model has put in other words."""
    sentences = re.split(r"(?<=[.!?。])\s+|\n+", message.strip())
    return " ".join(s for s in sentences if len(sentences) == 1 or are_close(s, paraphrase))


def is_written_out(text: str, code: str) -> bool:
    """Whether the action has `text` as a string of its own. Otherwise it was computed, perhaps from a file."""
    values = (node.value for node in ast.walk(parse(code) or ast.Pass()) if isinstance(node, ast.Constant))
    return any(isinstance(value, str) and value.strip() == text.strip() for value in values)


def sounds_like_a_rule(text: str) -> bool:
    """A guess from English wording, for when no capable model can be asked."""
    text = _plain(text)
    if len(text.split()) < 3 or text.endswith("?"):
        return False
    sentences = (sentence for sentence in _SENTENCE_END.split(text) if not _BLAMES.search(sentence))
    return any(_LASTING.search(s) or (_STATES.search(s) and not _COMPLAINS.search(s)) for s in sentences)


def _plain(text: str) -> str:
    """Line breaks stay, since people end sentences with them."""
    lines = unicodedata.normalize("NFKC", text).translate(_QUOTES).casefold().splitlines()
    return "\n".join(" ".join(line.split()) for line in lines if line.strip())


def _quotes(pattern: re.Pattern[str], message: str) -> bool:
    for match in pattern.finditer(message):
        start, end = match.span()
        sentence = _SENTENCE_END.split(message[max(0, start - 200) : start])[-1]
        after = _SENTENCE_END.split(message[end : end + 200])[0]
        # "Never add tips and round" forbids both, where "never add tips and always round" does not.
        starts_anew = sentence.endswith((" and ", " but ")) and match[0].startswith(("always", "never"))
        clause = "" if starts_anew else _ASIDE.sub("", _CLAUSE_END.split(sentence)[-1])
        is_whole = not (_SPLITS_A_WORD.match(message, start) or _SPLITS_A_WORD.match(message, end))
        is_qualified = _NEGATION.search(clause) or _HOLDS_FOR_THE_SENTENCE.search(sentence) or _EXCEPTION.search(after)
        if is_whole and not is_qualified:
            return True
    return False
