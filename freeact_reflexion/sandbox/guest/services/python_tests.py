"""Runs one test of a Python program, in the process that `programs` has made for it."""

from __future__ import annotations

import ast
import os
import sys
import traceback
import types
import typing

from ..diagnostics import recorder, values


def run(program: str, test: str, proof: str) -> None:
    write = os.write  # The program may replace anything that is looked up later.
    module = sys.modules["solution"] = types.ModuleType("solution")
    scope = vars(module)
    scope.update({name: getattr(typing, name) for name in typing.__all__})
    scope["input"] = _no_input
    statements: list[ast.AST] = []
    try:
        exec(compile(program, "program", "exec", dont_inherit=True), scope)
        tree = ast.parse(test, "test")
        if isinstance(tree.body[-1], ast.Assert):
            statements = [ast.parse(test).body[-1]]
            tree = recorder.RecordComparisons().visit(tree)
        exec(compile(tree, "test", "exec", dont_inherit=True), scope)
    except BaseException as error:
        write(1, f"\n{_why(error, statements, {'program': program, 'test': test})}".encode(errors="replace"))
    else:
        write(1, proof.encode())


def _no_input(prompt: str = "") -> str:
    raise EOFError("nobody can type input here")


def _why(error: BaseException, statements: list[ast.AST], sources: dict[str, str]) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in sources]
    seen = recorder.compared(statements) if isinstance(error, AssertionError) else []
    if seen and len(frames) == 1:
        return f"{seen[0][0]} returned {values.short(seen[0][1], depth=4, items=30)}"
    lines = [sources[f.filename].split("\n")[(f.lineno or 1) - 1].strip() for f in frames[-1:]]
    return f"{type(error).__name__}: {str(error)[:300]}" + "".join(f" in `{line[:200]}`" for line in lines)
