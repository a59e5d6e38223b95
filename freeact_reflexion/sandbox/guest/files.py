"""Names that users' copies of the `load_table` skill import from here."""

from .profiling.data_files import SAMPLE_BYTES, encoding_of

__all__ = ["SAMPLE_BYTES", "encoding_of"]
