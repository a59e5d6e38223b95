"""Exports to be run again: a script and a notebook. Both leave out what was undone."""

import ast
import json
import re
import textwrap
from collections.abc import Sequence
from typing import Any

from ...common.syntax import thread_safe_parse
from ...common.text import fenced, one_line, visible
from ...events import Step
from ...skills.extraction.statements import Statement, needed_for, of_code, of_steps
from .markdown import inert
from .transcript import Transcript

_MOVES = re.compile(r"\bchdir\(|%cd\b")
_IPYTHON = '''
def ipython(code):
    """Run an action that is not plain Python."""
    from IPython.core.interactiveshell import InteractiveShell

    InteractiveShell.instance(user_module=__import__("__main__")).run_cell(code).raise_error()
'''
_SHOW = '''
def show_result(value):
    """Print an action's last value, as the kernel does."""
    if value is not None:
        print(repr(value))
'''


def as_script(transcript: Transcript, import_paths: Sequence[str]) -> str:
    standing = [(c, part.step) for c in transcript.chapters for part in c.parts if part.step and part.stands]
    steps = [step for _, step in standing]
    # An action that failed halfway may still have made a variable that a later one uses.
    statements = of_steps(steps)
    needed = needed_for([s for s in statements if steps[s.step].result.status == "ok" or s.writes_files], statements)
    blocks, current = [], None
    for number, (chapter, step) in enumerate(standing):
        code = step.code
        if step.result.status != "ok":
            later = {name for s in statements if s.step > number for name in s.reads}
            code = _part_of(step, [s for s in needed if s.step == number], later)
        if code:
            title = f"# {visible(one_line(chapter.task, 110))}\n" * (chapter is not current)
            blocks.append(title + _as_plain_python(code) + _tidying(step))
            current = chapter
    body = "\n\n".join(blocks)
    helpers = [helper for name, helper in (("ipython(", _IPYTHON), ("show_result(", _SHOW)) if name in body]
    head = f"# The actions of session {transcript.id}. Run this in their working folder; it has no sandbox.\n"
    return "\n".join(filter(None, [head, _prelude(transcript, import_paths), *helpers, f"\n{body}\n"]))


def as_notebook(transcript: Transcript, import_paths: Sequence[str]) -> str:
    cells = [_code_cell(prelude, [])] if (prelude := _prelude(transcript, import_paths)) else []
    for chapter in (chapter for chapter in transcript.chapters if not chapter.undone):
        cells.append(_text_cell(f"## Task\n\n{inert(chapter.task)}"))
        for part in chapter.parts:
            if part.step and part.stands:
                cells.append(_step_cell(part.step, transcript))
                cells += [_code_cell("os.chdir(START)", [])] if _MOVES.search(part.step.code) else []
            elif part.text:
                cells.append(_text_cell(inert(part.text)))
    for number, cell in enumerate(cells, 1):
        cell["id"] = f"cell-{number}"
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    return json.dumps({"nbformat": 4, "nbformat_minor": 5, "metadata": metadata, "cells": cells}, indent=1) + "\n"


def _prelude(transcript: Transcript, paths: Sequence[str]) -> str:
    """What the actions had from the sandbox."""
    lines = [
        _MOVES.search(transcript.code) and "START = os.getcwd()",
        paths and f"sys.path += {list(paths)!r}  # The skills that were used.",
        re.search("search_skills|skill_source", transcript.code)
        and 'search_skills = skill_source = lambda *_, **__: ""',
        re.search(r"\b(remember|search_sessions)\(", transcript.code)
        and "remember, search_sessions = lambda *_, **__: None, lambda *_, **__: []",
        re.search(r"(?<![\w.])(llm|llm_map|subagent)\(", transcript.code)
        and "# Only the agent's kernel has llm, llm_map and subagent. Define them here, or save the job as a skill.",
    ]
    return "import os, sys\n\n" + "".join(f"{line}\n" for line in lines if line) if any(lines) else ""


def _part_of(step: Step, needed: list[Statement], later: set[str]) -> str:
    """What a failed action left behind: with its commands, and a loop that it got part of the way through."""
    end = step.result.failure.line if step.result.failure else 0
    parts = {statement.node.lineno: statement.text for statement in needed}
    lines = enumerate(step.code.split("\n")[: max(0, end - 1)], 1)
    parts.update((number, line) for number, line in lines if line.startswith("!") and ">" in line)
    own = of_code(step.code) if step.result.status == "error" else []
    for s in own:
        is_loop = isinstance(s.node, ast.For | ast.While) and s.node.lineno < end <= (s.node.end_lineno or 0)
        if is_loop and (s.alters | s.binds) & later:
            parts.update((ran.node.lineno, ran.text) for ran in own if (ran.node.end_lineno or 0) < end)
            parts[s.node.lineno] = (
                f"try:\n{textwrap.indent(s.text, '    ')}\nexcept Exception:\n    pass  # As it did then."
            )
    return "\n".join(parts[number] for number in sorted(parts))


def _tidying(step: Step) -> str:
    """After each action the kernel closes its figures, and returns to the working folder."""
    closing = "\n__import__('matplotlib.pyplot').pyplot.close('all')" * bool(step.result.images)
    return closing + "\nos.chdir(START)" * bool(_MOVES.search(step.code))


def _as_plain_python(code: str) -> str:
    try:
        tree = thread_safe_parse(code)
        compile(code, "action", "exec", dont_inherit=True)  # Only the compiler objects to a bare `await`.
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return f"ipython({code!r})"
    if re.search(r"\b(display|get_ipython)\(|__future__", code):
        return f"ipython({code!r})"
    last = tree.body[-1] if tree.body else None
    if not isinstance(last, ast.Expr) or code.rstrip().endswith(";") or ast.unparse(last).startswith("print("):
        return code
    lines = code.split("\n")
    before = lines[last.lineno - 1].encode()[: last.col_offset].decode()
    return "\n".join([*lines[: last.lineno - 1], f"{before}show_result({ast.unparse(last.value)})"])


def _step_cell(step: Step, transcript: Transcript) -> dict[str, Any]:
    result = step.result
    if result.status in ("timeout", "died"):
        return _text_cell(f"This action did not finish:\n\n{fenced(step.code)}")
    outputs: list[dict[str, Any]] = []
    remarks = (remark.text for remark in result.remarks if remark.kind != "image")
    if text := "\n".join(filter(None, [result.output, *remarks])):
        outputs.append({"output_type": "stream", "name": "stdout", "text": text})
    for image in transcript.images(step):
        outputs.append({"output_type": "display_data", "metadata": {}, "data": {"image/png": image}})
    # With this tag, a run of the whole notebook goes on past the error.
    return _code_cell(step.code, outputs, {"tags": ["raises-exception"]} if result.failure else {})


def _code_cell(code: str, outputs: list[dict[str, Any]], metadata: dict[str, Any] | None = None) -> dict[str, Any]:
    return {
        "cell_type": "code",
        "metadata": metadata or {},
        "execution_count": None,
        "source": code,
        "outputs": outputs,
    }


def _text_cell(text: str) -> dict[str, Any]:
    return {"cell_type": "markdown", "metadata": {}, "source": text}
