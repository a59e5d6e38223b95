"""Turns a JSON object into the words from which the guest binds a skill's arguments."""

import ast
import json
import re
from dataclasses import dataclass, field
from typing import Any

from ...common.names import Function, defaults_of
from ...common.syntax import parse
from ...common.text import one_line
from ...errors import InputError
from ...skills.extraction.matching import tree_of
from ...skills.skill import Skill

MAX_ARGUMENT_CHARACTERS = 1_000_000

_OR_NONE = re.compile(r" \| None\b|\bNone \| ")
_TEXT = re.compile(r"str|(pathlib\.)?Path")
_NO_SINGLE_TYPE = re.compile(r"(\w+\.)?(Any|object|Union|Literal)\b|[^\[]*\|")


@dataclass(frozen=True)
class _Parameters:
    """The guest knows a single type for those that are `typed`, from an annotation, a default or the example.

    For `texts`, that type is a text or a path.
    """

    typed: set[str] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)
    optional: set[str] = field(default_factory=set)


def function_of(skill: Skill, wanted: str) -> str:
    """The name of the function that the guest will call."""
    names = [signature.partition("(")[0] for signature in skill.signatures]
    return wanted or next((name for name in (skill.name, "main") if name in names), names[0] if names else skill.name)


def as_words(skill: Skill, function: str, arguments: dict[str, Any]) -> list[str]:
    """The guest converts a word to its parameter's type, and reads it as JSON where it knows of none. It blocks."""
    parameters, words = _parameters_of(skill, function), []
    for name, value in arguments.items():
        key = name.replace("-", "_")
        if not key.isidentifier():
            raise InputError(f"{one_line(name, 60)!r} cannot name an argument. Give each by its parameter's name.")
        if value is None and key in parameters.optional:  # Models often send null for what they mean to leave out.
            continue
        if value is None and key in parameters.typed:
            raise InputError(f"{key} needs a value. To pass None, call the skill in run_python.")
        if isinstance(value, list | dict | bool) and key in parameters.texts:
            raise InputError(f"{key} takes a text, not {one_line(json.dumps(value), 60)}.")
        is_bare = isinstance(value, str) and (key in parameters.typed or not _reads_as_json(value))
        # `--name` is only taken for a name if it starts with a Latin letter.
        prefix = "--" if key[0].isascii() and key[0].isalpha() else ""
        words.append(f"{prefix}{key}={value if is_bare else json.dumps(value)}")
    if sum(map(len, words)) > MAX_ARGUMENT_CHARACTERS:
        raise InputError(f"The arguments are over {MAX_ARGUMENT_CHARACTERS:,} characters. Put the data in a file.")
    return words


def _reads_as_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return text not in ("NaN", "Infinity")


def _parameters_of(skill: Skill, function: str) -> _Parameters:
    found = [node for node in tree_of(skill).body if isinstance(node, Function) and node.name == function]
    if not found:
        return _Parameters()
    taken = found[-1].args
    positional = [*taken.posonlyargs, *taken.args]
    values = {name: getattr(default, "value", None) for name, default in defaults_of(found[-1]).items()}
    types = {name: type(value).__name__ for name, value in values.items() if isinstance(value, str | bool)}
    for node in ast.walk(parse(skill.example) or ast.Pass()):
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == function:
            given = [*zip((arg.arg for arg in positional), node.args, strict=False)]
            given += [(keyword.arg or "", keyword.value) for keyword in node.keywords]
            types = {name: "str" for name, value in given if isinstance(getattr(value, "value", None), str)} | types
    for arg in (*positional, *taken.kwonlyargs):
        if arg.annotation:
            types[arg.arg] = _OR_NONE.sub("", ast.unparse(arg.annotation).strip("'"))
    typed = {name for name, kind in types.items() if not _NO_SINGLE_TYPE.match(kind)}
    return _Parameters(typed, {name for name in typed if _TEXT.fullmatch(types[name])}, set(values))
