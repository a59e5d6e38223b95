"""Replace an exact passage in a text file."""

import codecs
import difflib
from pathlib import Path

_MARKS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def edit_file(path: str, old: str, new: str, everywhere: bool = False) -> str:
    """Replace `old` by `new`, and return the diff. If `old` is missing or ambiguous, nothing is changed."""
    data = Path(path).read_bytes()
    encoding = _encoding(data)
    text = data.decode(encoding)
    if "\r\n" in text and (old not in text or "\n" not in old):
        old, new = (part.replace("\r\n", "\n").replace("\n", "\r\n") for part in (old, new))
    count = text.count(old) if old else 0
    if count == 0:
        close = difflib.get_close_matches(old.strip().partition("\n")[0], text.splitlines(), n=1)
        raise ValueError(f"{path} does not hold that text." + (f" The nearest line is {close[0]!r}." if close else ""))
    if count > 1 and not everywhere:
        raise ValueError(f"{path} holds that text {count} times. Quote more of it, or pass everywhere=True.")
    edited = text.replace(old, new)
    Path(path).write_bytes(edited.encode(encoding))
    return "\n".join(difflib.unified_diff(text.splitlines(), edited.splitlines(), str(path), str(path), lineterm=""))


def _encoding(data: bytes) -> str:
    """One under which the untouched bytes come back as they were."""
    if data[:2] in _MARKS:
        return _MARKS[data[:2]]
    for encoding in ("utf-8", "cp1252"):
        try:
            data.decode(encoding)
        except UnicodeDecodeError:
            continue
        return encoding
    return "latin-1"
