"""When the lines of an action's output can be printed. They come in pieces, and cannot be changed afterwards."""

from ...common.text import CURSOR_UP


def are_final(lines: str, rest: str) -> bool:
    """`rest` is the start of the line after them. Lines that are held back are printed when the action ends."""
    return not (_breaks_off_in_a_table(lines, rest) or _may_be_redrawn(lines, rest))


def _breaks_off_in_a_table(lines: str, rest: str) -> bool:
    """A table can only be laid out whole, and its next piece is about to come."""
    rows = lines.rsplit("\n", 2)[-2:]
    return bool(rest) and "\r" not in rest and "  " in rows[-1] and len(rest) <= len(rows[0]) == len(rows[-1])


def _may_be_redrawn(lines: str, rest: str) -> bool:
    """After a progress bar, a new line may only be the way down to an inner bar, from which the cursor returns."""
    last = lines.rstrip("\n").rpartition("\n")[2].removesuffix("\r")
    has_stayed = rest.count("\r") > 1 and not CURSOR_UP.search(rest)
    return "\r" in last and not has_stayed
