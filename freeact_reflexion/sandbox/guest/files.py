"""Names that the `edit_file` skill, and users' copies of the first `load_table` skill, import from here."""

from .profiling.decoding import guess_encoding
from .profiling.delimited import SAMPLE_BYTES

__all__ = ["SAMPLE_BYTES", "encoding_of"]


def encoding_of(data: bytes, whole: bool = True) -> str:
    return guess_encoding(data.rstrip(b"\x1a")).replace("ascii", "utf-8")
