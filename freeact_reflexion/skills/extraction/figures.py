"""Ties together the statements that draw one chart, which share pyplot's hidden state and often no variable."""

import re
from collections.abc import Sequence
from dataclasses import replace

from .statements import Statement

_DRAWS = re.compile(r"\b(plt|pyplot|sns|seaborn)\.(?!rc|style|set_theme)|\.(plot|hist|boxplot)[.(]")


def figure_of_step(step: int) -> str:
    return f"figure:{step}"


def with_figures(statements: Sequence[Statement]) -> list[Statement]:
    """The kernel closes its figures after each action, so each action has a name of its own for them."""
    figure_of: dict[str, str] = {}
    drawing: set[str] = set()
    linked = []
    for statement in statements:
        draws = not statement.is_import and bool(_DRAWS.search(statement.text) or statement.reads & drawing)
        current = {figure_of_step(statement.step)} if draws and statement.is_work else set()
        read, altered = (
            current | {figure_of[name] for name in names & figure_of.keys()}
            for names in (statement.reads, statement.alters)
        )
        for name in statement.binds:
            figure_of.pop(name, None)
            drawing.discard(name)
            if statement.is_definition and draws:
                drawing.add(name)
            elif read and name.isidentifier():
                figure_of[name] = min(read)
        altered |= read if statement.binds & figure_of.keys() else set()
        linked.append(replace(statement, reads=statement.reads | read, alters=statement.alters | altered))
    return linked
