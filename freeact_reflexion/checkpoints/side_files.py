"""Names the files that make up one SQLite database. They are only consistent when handled together."""

HEADER = b"SQLite format 3\0"
SIDE_SUFFIXES = ("-wal", "-shm", "-journal")


def main_file(path: str) -> str:
    """The database that `path` is a side file of, going by its name. Otherwise `path` itself."""
    is_side_file = path.endswith(SIDE_SUFFIXES) and path.rpartition("/")[2] not in SIDE_SUFFIXES
    return path.rpartition("-")[0] if is_side_file else path


def is_index(path: str) -> bool:
    """SQLite builds this file anew from the others, and even a reader changes it."""
    return path.endswith("-shm")


def members(database: str) -> list[str]:
    return [database, *(database + suffix for suffix in SIDE_SUFFIXES)]
