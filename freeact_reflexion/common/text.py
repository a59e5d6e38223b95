"""Small text operations that several layers share."""

import re
from collections.abc import Sequence

_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]P_^X][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]")
_CONTROL = re.compile(r"[\x00-\x07\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ERASED_LINE = re.compile(r"\r\x1b\[[02]?K|\x1b\[2K(?:\r|\x1b\[1?G)")
_OPENING_FENCE = re.compile(r"(?<![`~])(`{3,}+|~{3,}+)([\w \t+-]*+)$")
_ERASE = "\ue000"
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")
CURSOR_UP = re.compile(r"\x1b\[(\d{0,4})A")


def decoded(content: bytes) -> str:
    """Text as editors save it. Notepad and PowerShell add a byte order mark, the latter in UTF-16."""
    import chardet  # Only now, so that the program starts sooner.

    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS, compat_names=False)
    text = content.decode(found["encoding"] or "utf-8", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def some_of(names: Sequence[str], limit: int = 5) -> str:
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def shorten(text: str, limit: int) -> str:
    """Keep the head and the tail, and say how much lay between them."""
    if len(text) <= limit:
        return text
    half = max(1, (limit - 40) // 2)
    return f"{text[:half]}\n[... {len(text) - 2 * half:,} characters cut ...]\n{text[-half:]}"


def shorten_all(texts: Sequence[str], limit: int) -> list[str]:
    """The texts share the limit. Short ones stay whole, and long ones get equal parts of what is left."""
    shortened = list(texts)
    for done, number in enumerate(sorted(range(len(texts)), key=lambda number: len(texts[number]))):
        shortened[number] = shorten(texts[number], limit // (len(texts) - done))
        limit -= len(shortened[number])
    return shortened


def one_line(text: str, limit: int = 300) -> str:
    text = " ".join(text.split())
    return text if len(text) <= limit else text[: limit - 3] + "..."


def paragraphs(*parts: str | None) -> str:
    return "\n\n".join(filter(None, parts))


def fenced(code: str, tag: str = "python") -> str:
    """A Markdown code block whose fence is longer than any inside it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", code))])
    return f"{fence}{tag}\n{code.rstrip()}\n{fence}"


def code_blocks(text: str) -> list[tuple[str, str]]:
    """Each fenced block's tag and code. A fence may touch prose or code, and the last may be left open."""
    blocks: list[tuple[str, list[str]]] = []
    fence = ""
    for line in text.replace("\r\n", "\n").split("\n"):
        if fence and line.rstrip().endswith(fence):
            blocks[-1][1].append(line.rstrip().rstrip(fence[0]))
            fence = ""
        elif fence:
            blocks[-1][1].append(f"{line}\n")
        elif opening := _OPENING_FENCE.search(line):
            fence = opening[1]
            blocks.append((opening[2].strip().lower(), []))
    return [(tag, "".join(lines)) for tag, lines in blocks]


def visible(text: str) -> str:
    """Spell out what a terminal would obey or hide. For code, where nothing may go unseen."""
    return _INVISIBLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def as_on_screen(text: str) -> str:
    """What a terminal would be left showing: no escapes, and overwritten text gone."""
    text = _with_rows_joined(text) if CURSOR_UP.search(text) else text
    text = _CONTROL.sub("", _ESCAPE.sub("", _ERASED_LINE.sub("\r" + _ERASE, text)))
    if "\r" not in text and "\b" not in text:
        return text
    return "\n".join(map(_overwrite, text.split("\n")))


def _with_rows_joined(text: str) -> str:
    """Nested progress bars move the cursor up. Put together all that was written to each row."""
    rows: list[list[str]] = []
    row = -1
    for line in text.split("\n"):
        row += 1
        if row == len(rows):
            rows.append([])
        first, *rest = CURSOR_UP.split(line)
        rows[row].append("\r" * bool(rows[row]) + first)
        for count, piece in zip(rest[::2], rest[1::2], strict=True):
            row = max(0, row - int(count or 1))
            rows[row].append(piece)
    return "\n".join(map("".join, rows))


def _overwrite(line: str) -> str:
    if "\r" not in line and "\b" not in line:
        return line
    cells: list[str] = []
    cursor = 0
    for piece in re.split(f"(\r{_ERASE}?|\b)", line):
        if piece == "\b":
            cursor = max(0, cursor - 1)
        elif piece.startswith("\r"):
            cursor = 0
            if piece != "\r":
                cells.clear()
        else:
            cells[cursor : cursor + len(piece)] = piece
            cursor += len(piece)
    return "".join(cells)


def numbers_in(text: str) -> list[str]:
    """As they are written, less thousands separators."""
    return [number.replace(",", "") for number in re.findall(r"\d+(?:,\d{3})*(?:\.\d+)?", text)]
