import runpy
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT

from freeact_reflexion.sandbox.guest.services.inspection import about_files


def saved(content, name):
    """`content` is text, bytes, or a workbook's rows."""
    if isinstance(content, list):
        name = name or "t.xlsx"
        pd.DataFrame([dict(enumerate(row)) for row in content], dtype=object).to_excel(name, header=False, index=False)
    else:
        name = name or "t.csv"
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


@pytest.fixture(scope="session")
def load_table():
    return runpy.run_path(str(ROOT / "skills/load-table/scripts/load_table.py"))["load_table"]


@pytest.fixture
def load(load_table):
    return lambda content, name="", **options: load_table(saved(content, name), quiet=True, **options)


@pytest.fixture
def findings():
    """What is said about a file, and the code that comes with it."""

    def findings(content, name="", task="Look"):
        found = about_files(f"{task} at {saved(content, name)}", also_those_read=False)
        return "\n".join(text for text, _, _ in found), [code for _, _, code in found if code]

    return findings
