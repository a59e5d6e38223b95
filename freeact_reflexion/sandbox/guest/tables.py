"""Names that users' copies of the `load_table` skill import from here."""

from .profiling.text_tables import SAMPLE_ROWS, Layout, header_row, sniff

__all__ = ["SAMPLE_ROWS", "Layout", "header_row", "sniff"]
