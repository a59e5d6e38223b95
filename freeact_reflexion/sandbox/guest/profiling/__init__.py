"""The profiler: reads the tables in a file, and measures them for findings, `load_table` and the drift guard."""
