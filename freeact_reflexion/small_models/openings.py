"""The worked exchanges that a small model is shown before its task.

Told to be brief, it drops its code fences. Shown a brief exchange, it writes half as much.
"""

import re

from ..common.text import fenced, paragraphs
from ..core.describing import files_note
from ..core.prompt import Prompt
from ..models.base import Message

_NAMES_A_TABLE = re.compile(r"\w\.(csv|tsv|xlsx?|ods|parquet)\b", re.IGNORECASE)


def _exchange(task: str, code: str, output: str, answer: str) -> tuple[Message, ...]:
    return (
        Message("user", task),
        Message("assistant", fenced(code)),
        Message("user", f"Output:\n{output}"),
        Message("assistant", answer),
    )


_ON_TEXT = _exchange(
    "How many words are in notes.txt?",
    "with open('notes.txt') as file:\n    words = file.read().split()\nprint(len(words))",
    "412",
    "There are 412 words in notes.txt.",
)
_SHOPS = [
    "The columns of shops.csv are 'Shop' (text), 'Town' (text), 'Opened' (numbers), 'Staff' (numbers).",
    "It has 31 rows, starting with ['Mill Lane', 'York', '1998', '7'] and ['Arcade', 'Leeds', '2004', '12'].",
]
_READ = "import pandas as pd\ndf = pd.read_csv('shops.csv')\n"
# Left to itself, it answers from the two rows that it is shown, or types them into its code as if they were the table.
_ON_TABLES = (
    *_exchange(
        paragraphs(files_note(_SHOPS), "Which shop in shops.csv has the most staff?"),
        f"{_READ}print(df.loc[df['Staff'].idxmax(), 'Shop'])",
        "Harbour",
        "The shop with the most staff is Harbour.",
    ),
    *_exchange(
        "How many staff work in the town that has the most in shops.csv?",
        f"{_READ}totals = df.groupby('Town')['Staff'].sum()\nprint(totals.idxmax(), totals.max())",
        "Leeds 85",
        "The town with the most staff is Leeds, with 85.",
    ),
    *_exchange(
        "How many shops in shops.csv are in hull?",
        f"{_READ}rows = df[df['Town'].str.contains('hull', case=False, na=False)]\nprint(len(rows))",
        "4",
        "There are 4 shops in Hull.",
    ),
    *_exchange(
        "Which shop is listed after old market in shops.csv?",
        f"{_READ}rows = df[df['Shop'].str.contains('old market', case=False, na=False)]\n"
        "print(df.loc[rows.index[0] + 1, 'Shop'])",
        "Station Road",
        "The shop after Old Market is Station Road.",
    ),
)


def opening_for(prompt: Prompt) -> tuple[Message, ...]:
    """A skill's example is nearer to the task than any of ours, and should be the one that is copied."""
    if prompt.example:
        return ()
    return _ON_TABLES if prompt.findings and _NAMES_A_TABLE.search(prompt.task) else _ON_TEXT
