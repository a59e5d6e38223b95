"""A job: the code, from any of a session's turns, that the last turn's result and the files around it depend on."""

import ast
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from ...common.names import imported_modules, literals_in, root
from ...common.text import numbers_in
from ...events import ExecutionResult
from .figures import with_figures
from .file_use import files_in, last_writers_in, with_files, written_by
from .statements import Statement, needed_for, of_steps
from .trajectory import Trajectory

# Such a name is used again for the next file or chart, which corrects nothing.
_HANDLE = re.compile(r"\b(plt|sns)\.|\.plot\b|\b(open|Workbook|ExcelWriter|Path)\(|\.active\b|\.\w{2,4}['\"]$")


@dataclass(frozen=True)
class Job:
    """`statements` are its slice of the `session`, and the steps in `shown` printed its result.

    `left_out` are files that were written before a correction, and not again after it.
    """

    work: Trajectory
    session: list[Statement]
    statements: list[Statement]
    shown: tuple[int, ...]
    left_out: tuple[str, ...] = ()

    @property
    def expected(self) -> tuple[ExecutionResult, ...]:
        return tuple(self.work.steps[step].result for step in self.shown)

    @cached_property
    def tasks(self) -> list[str]:
        """The tasks of the turns that it was built in."""
        turns = {self.work.turn_of(s.step) for s in self.statements if not s.is_import} | {len(self.work.turns) - 1}
        return list(dict.fromkeys(self.work.turns[turn].task for turn in sorted(turns)))

    @cached_property
    def written(self) -> set[str]:
        return set[str]().union(*map(written_by, self.statements))

    @cached_property
    def inputs(self) -> set[str]:
        return _inputs(self.statements)


def session_statements(work: Trajectory, skills: Collection[str]) -> list[Statement]:
    statements = [statement for statement in of_steps(work.steps) if not _checks_one_result(statement)]
    from_skills = {
        name for s in statements if s.is_import and set(imported_modules(s.node)) & set(skills) for name in s.binds
    }
    return with_figures(with_files(statements, work, from_skills))


def working_steps(work: Trajectory) -> list[int]:
    """The last turn's steps that did not fail."""
    first = len(work.steps) - len(work.turn.steps)
    return [number for number in range(first, len(work.steps)) if work.steps[number].result.status == "ok"]


def job_of(work: Trajectory, session: list[Statement]) -> Job | None:
    working = [step for step in working_steps(work) if any(s.step == step and s.is_work for s in session)]
    if not working:
        return None
    shown = quoted_steps(work, working) or working[-1:]
    last_writers = last_writers_in(session)
    own = [s for s in session if work.turn_of(s.step) == len(work.turns) - 1 and s.is_work]
    wanted = [s for s in own if s.step in shown and not _is_constant(s) and not _overwritten(s, last_writers)]
    wanted += [
        s for s in own if s in last_writers.values() or (s.step in working and s.writes_files and not written_by(s))
    ]
    main, left_out = needed_for(wanted, session), []
    for path, writer in last_writers.items():
        entry = work.files.entry(path)
        if writer in main or work.turns[work.turn_of(writer.step)].rejected or not (entry and entry.is_file):
            continue
        branch = needed_for([writer], session)
        if _inputs(branch) & _inputs(main) or any(s.is_work and not _is_constant(s) and s in main for s in branch):
            if _is_superseded(branch, main, session):
                left_out.append(path)
            else:
                wanted.append(writer)
    return Job(work, session, _without_dead_stores(needed_for(wanted, session)), tuple(shown), tuple(left_out))


def quoted_steps(work: Trajectory, working: Sequence[int]) -> list[int]:
    """The fewest and latest steps whose output has the answer's numbers. The others only looked things over."""
    said = _numbers(work.turn.answer) - _numbers(work.turn.task)
    printed = {step: _numbers(work.steps[step].result.text) for step in reversed(working)}
    quoted: list[int] = []
    while said and (found := said & printed[best := max(printed, key=lambda step: len(said & printed[step]))]):
        quoted.append(best)
        # A count of rows, or a year, is no reason to keep a look at the data.
        said = {number for number in said - found if number % 1 or (number >= 100 and not 1990 < number < 2100)}
    return sorted(quoted)


def _numbers(text: str) -> set[float]:
    return {round(float(number), 2) for number in numbers_in(text)}


def _inputs(statements: Sequence[Statement]) -> set[str]:
    """The files that they read and had not written first."""
    inputs: set[str] = set()
    written: set[str] = set()
    for statement in statements:
        inputs |= files_in(statement.reads) - files_in(statement.alters) - written
        written |= written_by(statement)
    return {path for path in inputs if not any(other.startswith(f"{path}/") for other in written)}


def _is_constant(statement: Statement) -> bool:
    return isinstance(statement.node, ast.Assign) and not (statement.reads or statement.alters)


def _overwritten(statement: Statement, last_writers: dict[str, Statement]) -> bool:
    """Whether it only writes files that a later step wrote again."""
    paths = files_in(statement.binds)
    is_silent = isinstance(statement.node, ast.Expr) and statement.writes_files and "print(" not in statement.text
    return is_silent and bool(paths) and all(last_writers[path].step > statement.step for path in paths)


def _checks_one_result(statement: Statement) -> bool:
    """`assert len(df) == 412` holds for this month only."""
    if not isinstance(statement.node, ast.Assert):
        return False
    for node in ast.walk(statement.node.test):
        is_equality = isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq)
        if is_equality or (isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub)):
            sides = [part for side in ast.iter_child_nodes(node) for part in getattr(side, "elts", [side])]
            values = [side.value for side in sides if isinstance(side, ast.Constant)]
            if any(isinstance(value, int | float) and value not in (0, 1, 100) for value in values):
                return True
    return False


def _is_superseded(branch: list[Statement], main: list[Statement], session: list[Statement]) -> bool:
    """Whether a value that an earlier file was made from has since been worked out by another rule."""
    for name in {name for statement in branch for name in statement.binds if name.isidentifier()}:
        old = [s for s in branch if name in s.binds and not s.is_import and not _HANDLE.search(s.text)]
        new = [s for s in main if name in s.binds and s.step > branch[-1].step and not s.is_import]
        # `df = df.groupby(...)` goes on with the work, where `df = df[df.status != "void"]` corrects it.
        new = [s for s in new if name not in s.reads or any(isinstance(n, ast.Compare) for n in ast.walk(s.node))]
        if old and new and _rule(needed_for(old[-1:], session)) != _rule(needed_for(new[-1:], session)):
            return True
    return False


def _rule(statements: list[Statement]) -> set[object]:
    """What stays the same when work is done again in other words: its constants and its operators."""
    nodes = [statement.node for statement in statements]
    operators = {type(n) for node in nodes for n in ast.walk(node) if isinstance(n, ast.operator | ast.cmpop)}
    columns = {n.attr for node in nodes for n in ast.walk(node) if isinstance(n, ast.Attribute)}
    methods = {
        n.func.attr
        for node in nodes
        for n in ast.walk(node)
        if isinstance(n, ast.Call) and isinstance(n.func, ast.Attribute)
    }
    return {*operators, *(columns - methods), *(literal.value for literal in literals_in(*nodes))}


def _without_dead_stores(statements: list[Statement]) -> list[Statement]:
    """Leave out `df["net"] = ...` where the next use of `df` assigns that column afresh."""
    kept = []
    for number, statement in enumerate(statements):
        match statement.node:
            case ast.Assign(targets=[ast.Subscript(value=ast.Name(), slice=ast.Constant(value=key)) as target]):
                later = next((s for s in statements[number + 1 :] if root(target) in s.reads | s.alters), None)
                if later and isinstance(later.node, ast.Assign) and ast.dump(later.node.targets[0]) == ast.dump(target):
                    uses = re.search(rf"\b{re.escape(str(key))}\b", ast.unparse(later.node.value))
                    if not uses and not any(isinstance(n, ast.Call) for n in ast.walk(later.node.value)):
                        continue
        kept.append(statement)
    return kept
