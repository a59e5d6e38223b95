"""The passing line while something is being waited for."""

import io

from rich.console import Console

from freeact_reflexion.cli.terminal.progress_bars import progress_bars
from freeact_reflexion.cli.terminal.render import Renderer
from freeact_reflexion.cli.terminal.screen import Screen
from freeact_reflexion.events import Progress

DOWNLOAD = Progress("Downloading", 4, 10, "about 30 s left, 1.4 of 3.4 GB")
BUILD = Progress("Building the image", 1, 10, "about 2 min left, step 9 of 15")


def test_one_wait_gets_a_bar():
    assert progress_bars([DOWNLOAD], 71) == "Downloading [####------] 40% about 30 s left, 1.4 of 3.4 GB"


def test_a_download_in_the_background_draws_nothing_over_a_prompt():
    renderer = Renderer(Screen(Console(file=(output := io.StringIO()), force_terminal=True, force_interactive=True)))
    renderer(DOWNLOAD)
    assert not output.getvalue()
    assert "40%" in renderer.waits(80)
    renderer(Progress("Downloading", 10, 10))
    assert not renderer.waits(80)


def test_two_waits_both_show_their_estimate_in_80_columns():
    line = progress_bars([DOWNLOAD, BUILD], 71)
    assert "Downloading: 40%, about 30 s left" in line
    assert "Building: 10%, about 2 min left" in line
    assert len(line) <= 71
