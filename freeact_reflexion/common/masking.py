"""Keeps secrets out of prompts, logs, lessons and skills."""

import json
import re
from urllib.parse import quote

# Hiding a value such as "1" or "true" would garble all output and protect nothing.
MIN_SECRET_LENGTH = 6

# The same goes for the placeholder keys of local servers, and for a word, a date or a path by a harmless name.
_PLACEHOLDERS = ("ollama", "lm-studio", "not-needed", "sk-no-key-required")
_PLAIN = re.compile(r"[A-Za-z][a-z]{0,11}|\d{4}-\d\d(-\d\d)?|(/[a-z_.-]{1,20}\d?)+/?")
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASS|PWD|AUTH|CRED|PIN|(?i:secret|pass|token)")

_SURROGATE = re.compile("[\ud800-\udfff]")


class Masker:
    """Replaces known secrets by their names, and lone surrogates, which no encoder accepts."""

    def __init__(self) -> None:
        self._labels: dict[str, str] = {}
        self._pattern: re.Pattern[str] | None = None

    def add(self, name: str, value: str) -> None:
        is_plain = _PLAIN.fullmatch(value) and not _SECRET_NAME.search(name)
        if len(value) < MIN_SECRET_LENGTH or value in _PLACEHOLDERS or is_plain:
            return
        for form in (value, repr(value)[1:-1], json.dumps(value)[1:-1], quote(value.encode(errors="replace"), safe="")):
            self._labels.setdefault(form, f"[secret {name}]")
        longest_first = sorted(self._labels, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)))

    def __call__(self, text: str) -> str:
        if self._pattern:
            text = self._pattern.sub(lambda match: self._labels[match[0]], text)
        return without_surrogates(text)

    def split(self, text: str) -> tuple[str, str]:
        """Split a stream's text into a masked part and an end that may be the start of a secret."""
        if self._pattern is None:
            return self(text), ""
        cut = len(text)
        for start in range(max(0, len(text) - max(map(len, self._labels))), len(text)):
            end = text[start:]
            if any(secret.startswith(end) and secret != end for secret in self._labels):
                cut = start
                break
        for match in self._pattern.finditer(text):
            if match.start() < cut < match.end():
                cut = match.start()
        return self(text[:cut]), text[cut:]


def without_surrogates(text: str) -> str:
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
