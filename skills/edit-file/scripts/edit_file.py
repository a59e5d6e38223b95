"""Replace an exact passage in a text file."""

import codecs
import difflib
from pathlib import Path

try:
    from freeact_guest import files
except ModuleNotFoundError:  # Outside the sandbox, as in an exported script.
    from freeact_reflexion.sandbox.guest import files


def edit_file(path: str, old: str, new: str, everywhere: bool = False, encoding: str | None = None) -> str:
    """Replace `old` by `new`, and return the diff. If `old` is missing or ambiguous, nothing is changed."""
    data = Path(path).read_bytes()
    # Plain "utf-16" would write the file back in this machine's byte order.
    encoding = encoding or ("utf-16-be" if data.startswith(codecs.BOM_UTF16_BE) else files.encoding_of(data))
    text = data.decode(encoding, "surrogateescape")
    if text.encode(encoding, "surrogateescape") != data:
        raise ValueError(f"Saving {path} as {encoding} would change other text in it. Pass the right encoding=.")
    if "\r\n" in text and (old not in text or "\n" not in old):
        old, new = (part.replace("\r\n", "\n").replace("\n", "\r\n") for part in (old, new))
    count = text.count(old) if old else 0
    if count == 0:
        close = difflib.get_close_matches(old.strip().partition("\n")[0], text.splitlines(), n=1)
        raise ValueError(f"{path} does not hold that text." + (f" The nearest line is {close[0]!r}." if close else ""))
    if count > 1 and not everywhere:
        raise ValueError(f"{path} holds that text {count} times. Quote more of it, or pass everywhere=True.")
    edited = text.replace(old, new)
    Path(path).write_bytes(edited.encode(encoding, "surrogateescape"))
    return "\n".join(difflib.unified_diff(text.splitlines(), edited.splitlines(), str(path), str(path), lineterm=""))
