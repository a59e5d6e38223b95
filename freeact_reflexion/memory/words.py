"""Turns text into weighted search terms, for lessons, skills and past turns alike.

A store of one or ten entries says nothing about which words are rare, so the weights come from a
fixed list of words that any task may hold.

Terms are stored. A change to how they are made needs a migration that indexes the memory again, and
a new version of the skill index.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache

# The terms of each text that an entry can be found by.
Views = list[dict[str, float]]
# How relevant an entry is to a query's terms. It is 0 for one that is not.
Scorer = Callable[[dict[str, float], Views], float]

MAX_TERMS = 200
CLOSE_SHARE = 0.6
GENERIC_WEIGHT = 0.3
# Short words have many meanings, so one alone finds nothing. Names such as VAT are exempt.
SHORT_WEIGHT = 0.7
IN_FILE_NAME_WEIGHT = 0.5
TWIN_SHARE = 2 / 3
# Work on one kind of file says less about work on another.
OTHER_FORMAT_SHARE = 0.5
_FORMATS = {"csv", "tsv", "json", "jsonl", "xlsx", "xml", "yaml", "db", "parquet", "pdf", "log", "txt", "zip"}

_STOP_WORDS = """
    a about after all also am an and any are as at be been before being both but by can could did do
    does each either every few for from get give had has have he her here him his how i if in inside
    instead into is it its just let many me more most much must my need no not now of on once one
    only or other our out over own per please s same say she should show so some such t tell than
    that the their them then there these they this those through to under up us use used using very
    want was we were what when where whether which while who whose why will with within without
    would you your
    """
_FOREIGN_STOP_WORDS = """
    der die das und ist den dem des ein eine einer im mit von zu für aus auf wie was bitte nicht
    sind hat haben welche welcher je pro nach viele
    le la les du de et est un une dans pour sur que qui au aux el los las del en es por para con y
    и в на с из по для что как не это
    """  # noqa: RUF001
_FOREIGN_STOP = frozenset(_FOREIGN_STOP_WORDS.split())
_STOP = frozenset(_STOP_WORDS.split()) | _FOREIGN_STOP
_GENERIC_WORDS = """
    add amount answer average big build calculate call change check code column come compute contain
    convert count create csv data date day entry error export fail field figure file find first fix
    folder format function go high hold item json keep key large last line list load long look low
    make mean month name new number open output pass print produce put py python read record
    report result return row run save script set small sum table take text three time top total turn
    two txt type value week work write wrong xlsx year
    between compare draw estimate generate merge next parse plot second solve sort string word
    """

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_UNSPACED}]+|(?:(?![{_UNSPACED}])[^\W_]|[\u0900-\u0dff])+")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[a-zA-Z]{3})(?=\d)")
# In "the amount column" a common word is a name, and tells which data is meant.
_PART_NAME = re.compile(r"\b([^\W_]+)['\"`]? (?:column|field|sheet)\b", re.IGNORECASE)
_SUFFIXES = "[ct]sv|jsonl?|ndjson|xls[xm]?|ods|xml|ya?ml|toml|ini|db|sqlite3?|parquet|pdf|docx|log|txt|dat|md"
_SUFFIXES += "|html?|zip|gz|png|jpe?g|py"
FILE_NAME = re.compile(rf"(?<![\w./-])[\w./-]{{0,200}}\w\.(?i:{_SUFFIXES})(?![\w(]|\.\w)")
_WHOLE_NAME = "0file"
_ACCENT = re.compile("[\u0300-\u036f]")


def terms(text: str) -> dict[str, float]:
    """Stems of the words, identifiers split up, and pairs of characters where there are no spaces."""
    found: dict[str, float] = {}
    text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text[:20_000])))
    for word in _WORD.findall(_CAMEL.sub(" ", text)):
        if re.match(f"[{_UNSPACED}]", word):
            found.update((word[n : n + 2], 0.5) for n in range(max(1, len(word) - 1)))
        elif word.casefold() not in _STOP and len(word) > 1:
            stem = _stem(word.casefold()[:40])
            weight = SHORT_WEIGHT if len(word.removesuffix("s")) <= 4 and word.islower() else 1.0
            found[stem] = GENERIC_WEIGHT if stem in _generic() or stem.isdigit() else weight
    # sales_berlin.csv has little to do with staff_berlin.csv, and much with sales_berlin_2.csv.
    if files := FILE_NAME.findall(text):
        rest = _WORD.findall(_CAMEL.sub(" ", FILE_NAME.sub(" ", text)))
        only_in_files = found.keys() - {_stem(word.casefold()[:40]) for word in rest}
        found.update((term, min(found[term], IN_FILE_NAME_WEIGHT)) for term in only_in_files)
        stems = (re.sub(r"[\W\d_]", "", file.rpartition("/")[2].partition(".")[0]).casefold() for file in files)
        found.update((stem + _WHOLE_NAME, 1.0) for stem in stems if stem and _stem(stem) not in _generic())
    names = (_stem(name.casefold()[:40]) for name in _PART_NAME.findall(text))
    found.update((f"{name}part", 1.0) for name in names if name in _generic())
    return dict(list(found.items())[:MAX_TERMS])


def keywords(text: str, without: Iterable[str] = ()) -> list[str]:
    """The words that a name for the text could be made of, in order."""
    for part in without:
        text = text.replace(part, " ")
    return list(dict.fromkeys(word for word in re.findall("[a-z]{2,}", text.lower()) if word not in _STOP))


def relevance(query: dict[str, float], entry: dict[str, float], least: float = 0.5) -> float:
    """From 0 to 1: their cosine, if what they share weighs `least`. One telling word weighs 1."""
    shared = [weight * entry[term] for term, weight in query.items() if term in entry]
    cosine = sum(shared) / (_length(query) * _length(entry)) if sum(shared) >= least else 0.0
    # "Total the amount column of may.csv" has no telling word in common with its twin about June.
    repeated = sum(entry.get(term, 0) >= weight for term, weight in query.items())
    words = max(repeated, sum(not term.endswith(_WHOLE_NAME) for term in query))
    is_twin = repeated >= 3 and repeated >= TWIN_SHARE * words
    formats = [_FORMATS & side.keys() for side in (query, entry)]
    other_data = all(formats) and not formats[0] & formats[1]
    return max(cosine, repeated / words / 2 if is_twin else 0.0) * (OTHER_FORMAT_SHARE if other_data else 1)


def loose_relevance(query: dict[str, float], views: Views) -> float:
    """For a search that someone asked for, where even a common word in common counts."""
    shared = len(query.keys() & views[0].keys()) / (len(query) or 1)
    return max(relevance(query, view) for view in views) + shared


def are_close(first: str, second: str) -> bool:
    """Whether two statements seem to be about the same thing. A number is what most often differs."""
    ours, theirs = _without_numbers(first), _without_numbers(second)
    shared = ours.keys() & theirs.keys()
    is_telling = len(shared) > 1 or any(ours[term] >= SHORT_WEIGHT for term in shared)
    most_words = len(shared) >= CLOSE_SHARE * min(len(ours), len(theirs))
    our_words, their_words = (set(re.findall(r"[^\W\d]+", text.casefold())) for text in (first, second))
    is_reworded = bool(shared) and len(our_words & their_words) >= max(3, 0.7 * len(our_words | their_words) - 1)
    return is_reworded or (is_telling and (most_words or relevance(ours, theirs) >= 0.5))


def seems_foreign(words: Sequence[str]) -> bool:
    """Whether its commonest words are those of another language than English."""
    common = [word.casefold() in _FOREIGN_STOP for word in words if word.casefold() in _STOP]
    return 2 * sum(common) > len(common)


@lru_cache(maxsize=4_000)
def _without_numbers(text: str) -> dict[str, float]:
    return {term: weight for term, weight in terms(text).items() if not term.isdigit()}


def _length(weights: dict[str, float]) -> float:
    return float(sum(weight * weight for weight in weights.values()) ** 0.5)


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    if not word.isascii():
        return word[:6]  # Crude, but it folds most endings of most languages.
    import snowballstemmer  # It loads a stemmer for every language.

    stem = str(snowballstemmer.stemmer("english").stemWord(word))  # A stemmer is not thread-safe.
    return stem.removesuffix("en") if len(stem) > 6 else stem  # German and Dutch plurals.


@cache
def _generic() -> frozenset[str]:
    return frozenset(map(_stem, _GENERIC_WORDS.split()))
