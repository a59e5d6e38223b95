"""The MiniLM sentence encoder at 8 bits, on onnxruntime. Importing this needs the `recall` extra."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import try_to_load_from_cache
from tokenizers import Tokenizer, Truncation

from ..common.masking import without_surrogates
from ..common.progress import Meter, wait_reporting
from ..common.progress_lines import ProgressLines
from ..storage.hub_files import HubFile, discard_damaged, fetch_all
from .store_access import TurnNotices
from .words import seems_foreign

FILES = ("onnx/model_quantized.onnx", "tokenizer.json")
# Stored vectors are only comparable with those of the same weights.
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
MAX_CHARACTERS = 1_000
MAX_TOKENS = 128
MAX_TOKENS_A_WORD = 1.7


class MiniLM:
    def __init__(self, weights: str, tokenizer: str) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_file(tokenizer).compile()

    @classmethod
    def in_folder(cls, folder: str) -> "MiniLM":
        return cls(*(str(Path(folder, name).expanduser()) for name in FILES))

    @classmethod
    def from_hub(cls, model: str, on_notice: Callable[[str], None]) -> "MiniLM":
        cached = [try_to_load_from_cache(model, name, revision=REVISION) for name in FILES]
        paths = [path for path in cached if isinstance(path, str)]
        if damaged := discard_damaged(map(Path, paths)):
            on_notice(f"The cached copy of {', '.join(damaged)} is damaged, and is downloaded again.")
        elif len(paths) == len(FILES):
            return cls(*paths)
        on_notice(f"Downloading {model} for recall by meaning: 23 MB, once.")
        meter = Meter("Downloading the recall model")
        download = partial(_download, model, meter)
        if isinstance(on_notice, TurnNotices):
            return cls(*wait_reporting(download, meter, on_notice.emit, on_notice.task))
        return cls(*wait_reporting(download, meter, ProgressLines(on_notice), None))

    def encode(self, text: str) -> bytes:
        text = without_surrogates(text[:MAX_CHARACTERS])
        if not self._is_english(text):
            return b""
        ids = np.array([self._tokens(text)], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector = self._session.run(None, inputs)[0][0].mean(axis=0)
        return bytes(np.round(vector * 127 / np.abs(vector).max()).astype(np.int8).tobytes())

    def _is_english(self, text: str) -> bool:
        """To this model, any two texts in another language are alike. It cuts their words into many tokens."""
        words = re.findall(r"[^\W\d_]+", text)[:30]
        count = len(self._tokens(" ".join(words))) - 2
        return bool(words) and count <= MAX_TOKENS_A_WORD * len(words) + 1 and not seems_foreign(words)

    def _tokens(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, padding=None, truncation=Truncation(MAX_TOKENS)).ids)


def _download(model: str, meter: Meter) -> list[str]:
    return list(map(str, fetch_all([HubFile.look_up(model, name, REVISION) for name in FILES], meter.advance_bytes)))
