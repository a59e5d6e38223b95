"""Loads the optional model that turns a text into a vector of its meaning."""

import importlib.util
import os
import threading
from collections.abc import Callable
from typing import Protocol

from ..common.optional import RECALL_BY_MEANING
from ..common.text import one_line

MODEL = "Xenova/all-MiniLM-L6-v2"
# A folder with a copy of the model, or "off".
VARIABLE = "FREEACT_RECALL_MODEL"
# Entries get their vectors when a search first needs them, the newest first, and this many in one search.
ENCODED_AT_ONCE = 256

_lock = threading.Lock()
_loaded: dict[str, "Encoder | None"] = {}


class Encoder(Protocol):
    def encode(self, text: str) -> bytes:
        """A vector of signed bytes. It is empty for a text that the model cannot read."""


def load_encoder(on_notice: Callable[[str], None]) -> Encoder | None:
    """None without the `recall` extra, or if the model cannot be had. That is tried, and said, once a process."""
    source = os.environ.get(VARIABLE, "")
    with _lock:
        if source not in _loaded:
            _loaded[source] = None if source.lower() == "off" else _load(source, on_notice)
        return _loaded[source]


def _load(folder: str, on_notice: Callable[[str], None]) -> Encoder | None:
    if reason := RECALL_BY_MEANING.why_absent():
        # Only someone who asked for it is told. Where onnxruntime has no wheel, the extra still brings tokenizers.
        if folder or (RECALL_BY_MEANING.why_no_wheel() and importlib.util.find_spec("tokenizers")):
            on_notice(reason)
        return None
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        from .minilm import MiniLM

        return MiniLM.in_folder(folder) if folder else MiniLM.from_hub(MODEL, on_notice)
    except Exception as error:  # Three libraries and a network, none of which is worth the user's turn.
        on_notice(
            f"Recall goes by words alone, since {folder or MODEL} could not be loaded: {one_line(str(error), 150)} "
            f"Set {VARIABLE} to a folder that holds it, or to off."
        )
        return None
