"""Wraps a job's code in one function, without a model."""

import ast
import builtins
import copy
import re
from collections import Counter
from collections.abc import Sequence

from ...common.names import binds, called, declared_global, reads
from ...common.syntax import thread_safe_parse
from ...common.text import one_line
from ...memory.words import FILE_NAME, keywords
from .candidate import Candidate, valid_name
from .figures import figure_of_step
from .job import Job
from .lifting import is_definition
from .parameters import Parameters
from .periods import without_periods
from .requests import as_sentences, changes_rule, in_general
from .signature import FROM_FILE_NAME
from .statements import Statement, joined

_WRAPPER = "the_wrapped_job"
_GIVES_NOTHING = re.compile(r"print|display|pprint|to_(csv|excel|parquet)|savefig|save|show|close|dump|info")
_FILLERS = {"actually", "again", "great", "good", "thanks", "ok", "okay", "finally", "next"}


def wrap(job: Job, name: str = "", description: str = "") -> Candidate | None:
    code = [statement for statement in job.statements if not statement.is_import]
    nodes = [copy.deepcopy(statement.node) for statement in code]
    if any(isinstance(inner, ast.Await) for s in code if s.is_work for inner in ast.walk(s.node)):
        return None
    parameters = Parameters(job, nodes)
    changed = {statement: parameters.visit(node) for statement, node in zip(code, nodes, strict=True)}
    inside = _inside(code, {s for s in code if ast.dump(changed[s]) != ast.dump(s.node)})
    signature = parameters.signature
    bound = Counter(name for statement in job.statements for name in statement.binds)
    taken = {*bound, *vars(builtins), *(n for s in inside for n in _names_near_parameters(s, changed[s]))}
    signature.give_names(set(taken), [name for name, count in bound.items() if count == 1])
    name = name or _name_for(job, [str(variable.value) for variable in signature.parameters])
    try:
        opening = signature.opening()
        body, shows = _body(job, inside, changed)
        head = f"def {_WRAPPER}({signature.declared()}):\n    {description or _description(job)!r}"
        (function,) = thread_safe_parse(head).body
        assert isinstance(function, ast.FunctionDef)
        function.body += [*thread_safe_parse("\n".join(opening)).body, *body]
        main = ast.unparse(ast.fix_missing_locations(function))
    except (SyntaxError, ValueError):  # Before Python 3.12, not every f-string can be written out.
        return None
    imports = [statement.text for statement in job.statements if statement.is_import]
    imports += ["from datetime import datetime as _datetime"] if "_datetime." in main else []
    helper = FROM_FILE_NAME if "_from_file_name(" in main else ""
    parts = ["\n".join(dict.fromkeys(imports)), joined(s for s in code if s not in inside), helper, main]
    call = f"from {_WRAPPER} import {_WRAPPER}\n{shows.format(f'{_WRAPPER}({signature.arguments()})')}"
    return Candidate(
        _WRAPPER, "\n\n\n".join(filter(None, parts)) + "\n", call, job.expected, whole=True, wrapped=True
    ).renamed(name)


def stale_values(job: Job, module: Sequence[Statement], call: Sequence[Statement]) -> list[str]:
    """What a module has written into it, although it belongs to one run of the job."""
    nodes = [copy.deepcopy(statement.node) for statement in (*module, *call) if not statement.is_import]
    parameters = Parameters(job, nodes)
    for node in nodes[: sum(not statement.is_import for statement in module)]:
        parameters.visit(node)
    signature = parameters.signature
    return [str(v.value) for v in signature.parameters if signature.is_passed(v) or v.fallback]


def _inside(code: list[Statement], with_parameters: set[Statement]) -> list[Statement]:
    """The work itself, and the definitions that use its variables or parameters. The others stay in the module."""
    bound = Counter(name for statement in code for name in statement.binds)
    altered = {name for statement in code for name in statement.alters}
    inside = {s for s in code if not is_definition(s) or s.binds & altered or any(bound[name] > 1 for name in s.binds)}
    inside |= with_parameters | {s for s in code if s.is_work and not all(map(str.isupper, s.binds))}
    while True:
        local = {name for statement in inside for name in statement.binds}
        if not (more := {s for s in code if s not in inside and (s.reads | declared_global(s.node)) & local}):
            return [statement for statement in code if statement in inside]
        inside |= more


def _names_near_parameters(statement: Statement, changed: ast.stmt) -> set[str]:
    """The names that a parameter must not have, since this statement would hide it or be changed by it."""
    if ast.dump(changed) == ast.dump(statement.node):
        return set(statement.reads)
    return set(statement.reads).union(*map(binds, ast.walk(statement.node)))


def _body(job: Job, inside: list[Statement], changed: dict[Statement, ast.stmt]) -> tuple[list[ast.stmt], str]:
    """The function returns what the code showed last. Also give the form of a call that shows it."""
    ends = {statement.step: statement for statement in job.session if statement.step in job.shown}.values()
    showing = [s for s in inside if s.step in job.shown and (_is_print(s.node) or (s in ends and _gives_value(s.node)))]
    drawing = {s.step: s for s in reversed(inside) if figure_of_step(s.step) in s.alters}
    new_figures = [drawing[step] for step in sorted(drawing)[1:]]
    body: list[ast.stmt] = []
    result, shows = [], "{}"
    for number, statement in enumerate(inside):
        node, later = changed[statement], inside[number + 1 :]
        is_last = statement in showing[-1:] and not any(
            "print(" in s.text or (s.binds | s.alters) & reads(statement.node) for s in later
        )
        if statement in new_figures:  # The kernel closed its figures between the two actions.
            body += thread_safe_parse("from matplotlib import pyplot\npyplot.close('all')").body
        match node:
            case ast.Assign(targets=[ast.Name(id=target)], value=ast.Name(id=value)) if target == value:
                continue
            case ast.Global():
                continue
            case ast.Expr(value=ast.Call(func=ast.Name(id="print"), args=[value], keywords=[])) if is_last:
                if not isinstance(value, ast.Starred):
                    result, shows = [ast.Return(value)], "print({})"
                    continue
            case ast.Expr(value=value) if statement in showing and _gives_value(node):
                if is_last:
                    result = [ast.Return(value)]
                    continue
                node = ast.Expr(ast.Call(ast.Name("display", ast.Load()), [value], []))
        body.append(_Nonlocal({name for s in inside for name in s.binds}).visit(node))
    return [*body, *result], shows


class _Nonlocal(ast.NodeTransformer):
    """The session's globals are now the function's variables."""

    def __init__(self, local: set[str]) -> None:
        self._local = local

    def visit_Global(self, node: ast.Global) -> ast.stmt:
        return ast.Nonlocal(node.names) if self._local.issuperset(node.names) else node


def _is_print(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and called(node.value) == "print"


def _gives_value(node: ast.stmt) -> bool:
    if not isinstance(node, ast.Expr):
        return False
    return not (isinstance(node.value, ast.Call) and _GIVES_NOTHING.fullmatch(called(node.value)))


def _name_for(job: Job, values: list[str]) -> str:
    """From the last task that asks for something, and does not only correct it."""
    task = next((task for task in reversed(job.tasks) if not changes_rule(task)), job.tasks[0])
    words = keywords(without_periods(FILE_NAME.sub(" ", task)), without=values)
    return valid_name("_".join([word for word in words if word not in _FILLERS][:4]) or "task")


def _description(job: Job) -> str:
    return "Written for: " + one_line(in_general(as_sentences(job.tasks)), 300)
