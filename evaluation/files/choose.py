"""Picks the public files, and the half of each. It looks at names and sizes only.

python evaluation/files/choose.py CLONES > evaluation/files/files.tsv
"""

import hashlib
import re
import subprocess
import sys
from pathlib import Path, PurePosixPath

SOURCES = {
    "bank2ynab/bank2ynab": "3fbdbc5",
    "fivethirtyeight/data": "fcf572c",
    "frictionlessdata/frictionless-py": "44661adf",
    "jbrownlee/Datasets": "d20fcb6",
    "mwaskom/seaborn-data": "71e2436",
    "okfn/messytables": "3366a08",
    "plotly/datasets": "0c447c4",
    "tidyverse/readxl": "47f8aea",
    "vega/vega-datasets": "cad8557",
    "wireservice/csvkit": "ba8033dc",
}
FILES_PER_SOURCE = 18
MIN_BYTES, MAX_BYTES = 60, 2**20
TABLE = re.compile(r"\.(csv|tsv|xlsx?|ods|parquet|jsonl|ndjson)$", re.IGNORECASE)
BROKEN_ON_PURPOSE = re.compile("fuzz|crash|secur|bomb|corrupt|invalid|bad|malform|encrypt", re.IGNORECASE)


def digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


def chosen(clone: Path, commit: str) -> list[tuple[str, str]]:
    """One file of each family, which is the start of a name, so that two cuts of one data set are not both taken."""
    listing = subprocess.check_output(["git", "-C", clone, "ls-tree", "-rz", "--name-only", commit], text=True)
    families: dict[str, str] = {}
    for path in sorted(filter(TABLE.search, listing.split("\0")), key=digest):
        size = subprocess.run(["git", "-C", clone, "cat-file", "-s", f"{commit}:{path}"], capture_output=True).stdout
        if MIN_BYTES <= int(size or 0) <= MAX_BYTES and not BROKEN_ON_PURPOSE.search(path):
            families.setdefault(re.sub("[^a-z]", "", PurePosixPath(path).stem.lower())[:8], path)
        if len(families) == FILES_PER_SOURCE:
            break
    return sorted((path, ("tuning", "reported")[number % 2]) for number, path in enumerate(families.values()))


if __name__ == "__main__":
    print("source\tcommit\tpath\thalf")
    for source, commit in SOURCES.items():
        for path, half in chosen(Path(sys.argv[1], source), commit):
            print(source, commit, path, half, sep="\t")
