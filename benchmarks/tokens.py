"""The tokens sent in a scripted job of ten steps, beside smolagents: `python benchmarks/tokens.py SMOLAGENTS_VENV`.

Both get the same task and run the same code. GPT-2's tokenizer, from the hub, counts each request's messages and tools.
"""

import itertools
import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from instant_model import InstantModel, our_command, rival_command
from tokenizers import Tokenizer

TASK = "Which region had the highest revenue in sales.csv, and how far is it ahead of the next?"
ACTIONS = [
    "import pandas as pd\nsales = pd.read_csv('sales.csv')\nprint(sales.head())",
    "print(sales.dtypes)",
    "print(sales.isna().sum())",
    "print(sales.describe())",
    "print(sales['region'].value_counts())",
    "print(sales.duplicated().sum())",
    "totals = sales.groupby('region')['revenue'].sum().sort_values(ascending=False)\nprint(totals)",
    "print((totals / totals.sum()).round(3))",
    "print(sales[sales['region'] == totals.index[0]])",
    "print(totals.index[0], totals.iloc[0] - totals.iloc[1])",
]


def as_text(request: dict[str, Any]) -> str:
    def text_of(content: Any) -> str:
        return content if isinstance(content, str) else "".join(part["text"] for part in content)

    tools = [json.dumps(tool) for tool in request.get("tools") or ()]
    return "\n".join([*tools, *(f"{each['role']}: {text_of(each['content'])}" for each in request["messages"])])


def count(name: str, model: InstantModel, tokenizer: Tokenizer) -> int:
    """Return all tokens sent. A request's unchanged prefix is what the request before it also began with."""
    requests = [tokenizer.encode(as_text(request)).ids for request in model.requests]
    total = sum(map(len, requests))
    prefixes = sum(_shared_start(*pair) for pair in itertools.pairwise(requests))
    print(
        f"In an unchanged prefix, {name}: {prefixes / total:.1%} of all tokens, "
        f"{prefixes / (total - len(requests[0])):.1%} after the first request, "
        f"and {prefixes / (total - len(requests[-1])):.1%} of those that had been sent before"
    )
    return total


def _shared_start(earlier: list[int], later: list[int]) -> int:
    return next((n for n, (old, new) in enumerate(zip(earlier, later, strict=False)) if old != new), len(earlier))


def main(venv: Path, folder: str) -> None:
    shutil.copy(Path(__file__).parents[1] / "examples/data/sales.csv", folder)
    tokenizer = Tokenizer.from_pretrained("openai-community/gpt2").compile()
    ours, theirs = InstantModel(ACTIONS), InstantModel(ACTIONS)
    errors = ours.serve([*our_command(ours.url, TASK), "--workdir", "."], folder)
    errors += theirs.serve(rival_command(venv, "smolagents", theirs.url, TASK), folder)
    for model in (ours, theirs):
        assert len(model.requests) == len(ACTIONS) + 1, errors
        assert "Error" not in as_text({"messages": model.requests[-1]["messages"][2:]}), "An action failed."
    our_tokens, their_tokens = count("ours", ours, tokenizer), count("smolagents", theirs, tokenizer)
    print(f"Tokens sent: {our_tokens:,}; smolagents {their_tokens:,}; ratio {our_tokens / their_tokens:.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).absolute(), scratch)
