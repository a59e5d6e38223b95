"""Keeps secrets out of prompts, logs, lessons and skills."""

import json
import re
import sys
from collections.abc import Iterator, Mapping
from itertools import groupby
from urllib.parse import quote

# Hiding a value such as "1" or "true" would garble all output and protect nothing.
MIN_SECRET_LENGTH = 6
MIN_FRAGMENT = 8
# A shorter fragment is spared if it is only the ordinary words of a URL or the like.
ALWAYS_MASKED = 24

# The same goes for the placeholder keys of local servers, and for a word, a date or a path by a harmless name.
_PLACEHOLDERS = ("ollama", "lm-studio", "not-needed", "sk-no-key-required")
_PLAIN = re.compile(r"[A-Za-z][a-z]{0,11}|\d{4}-\d\d(-\d\d)?|(/[a-z_.-]{1,20}\d?)+/?")
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASS|PWD|AUTH|CRED|PIN|(?i:secret|pass|token)")
_SECRET_FIELD = re.compile("((api|access|secret)[_-]?key|secret|password|token|authorization)$", re.IGNORECASE)
_STRUCTURED = re.compile(r"://|^[/{]|=.*;")
MIN_RANDOM = 16
_RANDOM = re.compile(rf"(?!\d+$).{{{MIN_RANDOM},}}")
_CREDENTIAL = re.compile(r"""(?:://[^/:@]*:|(?i:password|pwd|secret|token|key)["']?\s*[=:]\s*["']?)([^@;&"']+)""")

_PROBE = 4
_BLOCK = 1024
_MAX_REMEMBERED = 4096
_MAX_REMEMBERED_CHARACTERS = 20_000

LABEL = re.compile(r"\[secret [^\]\s]+\]")

_SURROGATE = re.compile("[\ud800-\udfff]")


class Masker:
    """Replaces known secrets by their names, and lone surrogates, which no encoder accepts.

    A library may cut or wrap a value before it is printed, so fragments are replaced too.
    """

    def __init__(self) -> None:
        self._labels: dict[str, str] = {}
        self._telling: set[str] = set()
        self._fragments: dict[str, str] = {}
        self._probes: set[str] = set()
        self._byte_probes: set[int] = set()
        self._is_secret_byte = bytearray(256)
        self._clean: set[str] = set()

    def add(self, name: str, value: str) -> None:
        is_plain = _PLAIN.fullmatch(value) and not _SECRET_NAME.search(name)
        if len(value) < MIN_SECRET_LENGTH or value in _PLACEHOLDERS or is_plain or value in self._labels:
            return
        label = f"[secret {name}]"
        for form in (value, repr(value)[1:-1], json.dumps(value)[1:-1], quote(value.encode(errors="replace"), safe="")):
            self._labels.setdefault(form, label)
            self._probes.update(_windows(form, _PROBE))
            encoded = form.encode(errors="replace")
            self._byte_probes.update(int.from_bytes(encoded[n : n + 4], sys.byteorder) for n in range(len(encoded) - 3))
            for byte in encoded:
                self._is_secret_byte[byte] = 1
            self._fragments.update(
                {part: label for part in _windows(form, MIN_FRAGMENT) if part not in label and len(set(part)) > 1}
            )
            self._telling.update(_telling_fragments(name, form, is_structured=bool(_STRUCTURED.search(value))))
        self._clean = set()

    def __call__(self, text: str) -> str:
        if not self._labels or text in self._clean:
            return without_surrogates(text)
        parts, position = [], 0
        for start, end, label in self._spans(text):
            parts += [text[position:start], label]
            position = end
        if parts:
            return without_surrogates("".join([*parts, text[position:]]))
        if len(text) <= _MAX_REMEMBERED_CHARACTERS:  # Each request holds all earlier messages again.
            if len(self._clean) >= _MAX_REMEMBERED:
                self._clean = set()
            self._clean.add(text)
        return without_surrogates(text)

    def occurs_in(self, data: bytes) -> bool:
        """Whether binary data holds anything that would be masked in a text. NumPy keeps its texts in UTF-32."""
        if not self._labels:
            return False
        if any(secret.encode(codec, "replace") in data for secret in self._labels for codec in ("utf-8", "utf-32-le")):
            return True
        # Most of a large frame is numbers, where a row of bytes that secrets are made of is rare.
        marks, row, start = data.translate(self._is_secret_byte), b"\1" * MIN_FRAGMENT, -_BLOCK
        while (start := marks.find(row, start + _BLOCK)) >= 0:
            block = data[start : start + _BLOCK + 4 * ALWAYS_MASKED]
            words = memoryview(block)[: len(block) // 4 * 4].cast("I")  # Any fragment covers one of these.
            if not self._byte_probes.isdisjoint(words) and self._spans(block.decode(errors="replace")):
                return True
        return False

    def split(self, text: str) -> tuple[str, str]:
        """Split a stream's text into a masked part and an end that may be the start of a secret or a fragment."""
        cut = len(text)
        while cut and any(text[cut - 1 :] in secret for secret in self._labels):
            cut -= 1
        for start, end, _ in self._spans(text):
            if start < cut < end:
                cut = start
        return self(text[:cut]), text[cut:]

    def _spans(self, text: str) -> list[tuple[int, int, str]]:
        """Where the secrets and their fragments are, in order."""
        found = [
            (match.start(), match.end(), label)
            for secret, label in self._labels.items()
            if secret in text
            for match in re.finditer(re.escape(secret), text)
        ]
        merged: list[tuple[int, int, str]] = []
        for start, end, label in sorted([*found, *self._runs(text)], key=lambda span: span[0]):
            if merged and start < merged[-1][1]:
                merged[-1] = (merged[-1][0], max(end, merged[-1][1]), merged[-1][2])
            else:
                merged.append((start, end, label))
        return merged

    def _runs(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Any fragment holds a probe that starts at a multiple of the stride, so only those places are tried."""
        stride = MIN_FRAGMENT - _PROBE + 1
        hits = (at for at in range(0, len(text), stride) if text[at : at + _PROBE] in self._probes)
        near = (at for hit in hits for at in range(max(0, hit - stride + 1), hit + 1))
        starts = [at for at in near if text[at : at + MIN_FRAGMENT] in self._fragments]
        for _, run in groupby(enumerate(starts), lambda pair: pair[1] - pair[0]):
            places = [at for _, at in run]
            fragment = text[places[0] : places[-1] + MIN_FRAGMENT]
            if len(fragment) >= ALWAYS_MASKED or not self._telling.isdisjoint(_windows(fragment, MIN_FRAGMENT)):
                yield places[0], places[0] + len(fragment), self._fragments[fragment[:MIN_FRAGMENT]]


def _windows(text: str, size: int) -> Iterator[str]:
    return (text[start : start + size] for start in range(len(text) - size + 1))


def _telling_fragments(name: str, value: str, is_structured: bool) -> Iterator[str]:
    """A URL or a file name is partly made of ordinary words. Hiding `localhost` everywhere would protect nothing."""
    tokens = [token for token in re.finditer(r"%[0-9A-F]{2}|[^\W_]+", value) if _RANDOM.fullmatch(token[0])]
    is_secret = _SECRET_NAME.search(name) or "key" in name.lower() or (tokens and len(value) >= 2 * MIN_RANDOM)
    if is_secret and not is_structured:
        # A short one is seldom cut, and often is a word with a number.
        yield from _windows(value, MIN_FRAGMENT) if len(value) >= MIN_RANDOM else ()
        return
    for start, end in (*(token.span() for token in tokens), *(match.span(1) for match in _CREDENTIAL.finditer(value))):
        if end - start < MIN_FRAGMENT:  # Then it tells by being whole.
            start, end = max(0, end - MIN_FRAGMENT), start + MIN_FRAGMENT
        yield from _windows(value[start:end], MIN_FRAGMENT)


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def secret_fields(fields: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    """The texts in a JSON object that are named as credentials are. `max_tokens` and `cache_key` are not."""
    for name, value in fields.items():
        if isinstance(value, Mapping):
            yield from secret_fields(value)
        elif isinstance(value, str) and _SECRET_FIELD.search(name):
            yield name.upper(), value


def without_surrogates(text: str) -> str:
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
