"""Guesses the encoding of text, and names a library that the sandbox lacks."""

from __future__ import annotations

import codecs
import importlib
import re
from typing import Any

# Among all that chardet knows, a Western text is often taken for another Latin code page: £5 for Ł5, say.
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "cp1253", "cp1255", "cp1256", "cp932", "euc_jp", "gb18030", "big5", "cp949"),
)
_OTHER_SCRIPT = re.compile(rb"[\xc0-\xff]{5}")  # No Western word has five accented letters on end.


def library(module: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ImportError(f"{purpose} needs the package {module.replace('_', '-')}, which the sandbox lacks") from None


def guess_encoding(data: bytes) -> str:
    try:
        import chardet

        found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS, compat_names=False)
    except (ImportError, TypeError):  # The user's own image or environment has no chardet, or an old one.
        if data.decode(errors="ignore").encode() == data:
            return "utf-8"
        # The first release read these two in any image, and its `load_table` has no `encoding=`.
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return "utf-16"
        if not _OTHER_SCRIPT.search(data):
            return "cp1252"
        raise ImportError("Text in this encoding needs encoding=, or chardet 7, which the sandbox lacks") from None
    return found["encoding"] or "utf-8"


def is_guess(encoding: str) -> bool:
    """Unlike Unicode, a code page does not show in the bytes."""
    return not encoding.startswith(("utf", "ascii"))
