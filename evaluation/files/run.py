"""Shows what `load_table` and the findings make of public files, and counts the labels that were given to that.

python evaluation/files/run.py show tuning|reported CLONES [WORD]    CLONES/owner/name is a clone of each source
python evaluation/files/run.py count tuning|reported
"""

import contextlib
import csv
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import pandas as pd

from freeact_reflexion.sandbox.guest.services.inspection import about_files

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "skills/load-table/scripts"))

from load_table import load_table  # noqa: E402


def rows_of(name: str, half: str) -> list[dict[str, str]]:
    with (HERE / name).open(newline="") as file:
        return [row for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE) if row["half"] == half]


def ends(lines: list[str], top: int = 4, bottom: int = 2) -> str:
    shown = lines if len(lines) <= top + bottom + 2 else [*lines[:top], "...", *lines[-bottom:]]
    return "\n".join(f"  | {line[:170]}" for line in shown)


def raw(path: Path) -> str:
    """The file's two ends, read without any of our code."""
    if path.suffix.lower() in (".xls", ".xlsx", ".ods"):
        book = pd.read_excel(path, sheet_name=None, header=None, engine="calamine", dtype=object)
        sheets = [(name, sheet.to_csv(header=False, index=False).splitlines()) for name, sheet in book.items()]
        return "\n".join(f"  sheet {name}, {len(lines)} lines\n{ends(lines, 6)}" for name, lines in sheets[:2])
    if path.suffix == ".parquet":
        lines = pd.read_parquet(path).to_csv().splitlines()
    else:
        lines = [repr(line.decode(errors="backslashreplace"))[1:-1] for line in path.read_bytes().splitlines()]
    return f"  {len(lines)} lines\n{ends(lines)}"


def loaded(path: Path) -> str:
    try:
        frame = load_table(str(path), quiet=True)
    except ValueError as error:
        return f"  REFUSED {error}"
    columns = ", ".join(f"{name}:{column.dtype.kind}" for name, column in frame.items())
    rows = [row.tolist()[:9] for _, row in frame.astype(object).iloc[[0, -1] if len(frame) else []].iterrows()]
    said = "; ".join(frame.attrs["guesses"])
    return f"  LOADED {frame.shape} {columns[:400]}\n  {str(rows)[:300]}\n  SAID {said[:700]}"


def show(half: str, clones: Path, word: str) -> None:
    for file in (file for file in rows_of("files.tsv", half) if word in f"{file['source']}/{file['path']}"):
        command = ["git", "-C", clones / file["source"], "show", f"{file['commit']}:{file['path']}"]
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            path = Path(Path(file["path"]).name)
            path.write_bytes(subprocess.check_output(command))
            print(f"## {file['source']} {file['path']}")
            for part in (raw, loaded):
                try:
                    print(part(path))
                except Exception as error:
                    print(f"  {part.__name__} CRASHED {error!r}")
            for text, _, _ in about_files(f"Look at {path}", also_those_read=False):
                print(f"  * {text.replace(path.name, 'FILE')}")


def count(half: str) -> None:
    labels = rows_of("labels.tsv", half)
    for outcome, number in Counter(row["load_table"] for row in labels).most_common():
        print(f"load_table {outcome}: {number} of {len(labels)}, {number / len(labels):.1%}")
    findings = sum(int(row["findings"]) for row in labels)
    for kind in ("false", "harmful"):
        number = sum(int(row[kind]) for row in labels)
        print(f"{kind} findings: {number} of {findings}, {number / findings:.1%}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    match sys.argv[1:]:
        case ["show", "tuning" | "reported" as half, clones, *word]:
            show(half, Path(clones).absolute(), "".join(word))
        case ["count", "tuning" | "reported" as half]:
            count(half)
        case _:
            sys.exit(__doc__)
