"""The words that models are given, one text file each."""

from functools import cache
from importlib import resources


def prompt(name: str, /, **values: object) -> str:
    return _template(name).format(**values)


@cache
def _template(name: str) -> str:
    return resources.files(__package__).joinpath(f"{name}.txt").read_text("utf-8").strip()
