"""The waits that are under way, as one line."""

from ...common.progress_lines import has_share, progress_text
from ...common.text import one_line
from ...events import Progress

BAR_WIDTH = 10
_BETWEEN = " | "


def progress_bars(waits: list[Progress], width: int) -> str:
    """A single wait gets a bar. Several share the width, as when the model downloads while the image is built."""
    if len(waits) == 1 and has_share(wait := waits[0]):
        bar = "#" * (BAR_WIDTH * wait.done // wait.total)
        return one_line(f"{wait.label} [{bar:-<{BAR_WIDTH}}] {100 * wait.done // wait.total}% {wait.detail}")[:width]
    room = max(1, (width + len(_BETWEEN)) // max(1, len(waits)) - len(_BETWEEN))
    return _BETWEEN.join(_shortened(wait, room) for wait in waits)


def _shortened(wait: Progress, room: int) -> str:
    """If it is too long, the label's first word has to do."""
    text = one_line(progress_text(wait))
    return text if len(text) <= room else text.replace(wait.label, wait.label.partition(" ")[0], 1)[:room]
