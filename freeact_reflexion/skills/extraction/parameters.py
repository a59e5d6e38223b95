"""Turns what belongs to one run of a job, such as its files and dates, into parameters.

A value that would be stale next time has no default. The caller gives it, or it is read from the input's name.
"""

import ast
import calendar
import fnmatch
import posixpath
import re
from collections import Counter
from collections.abc import Sequence

from ...common.names import Definition, literals_in
from ...common.text import numbers_in
from ...memory.words import FILE_NAME
from .job import Job
from .periods import Period, periods_in
from .roles import Role, roles_in
from .signature import Signature, Variable

MAX_OPTIONS = 6

_PART_OF_DATE = re.compile(r"(?<!per_)(?<![a-z])(month|quarter|week|day|year)(?:_?(?:no|num|number))?\W*$|(%m|5:7)\W*$")
_TAKES_FOLDER = ("Path()", "listdir()", "walk()", "scandir()", "join()")
_QUERY = re.compile(r"(?i)\b(?:month|quarter|week)\W{0,3}\s*==?\s*'?(\d\d?)\b|'%m'[^=]{0,40}=\s*'(\d\d)'")


class Parameters(ast.NodeTransformer):
    """Visit each of `nodes`, which it changes. `signature` then holds the parameters that they need."""

    def __init__(self, job: Job, nodes: Sequence[ast.stmt]) -> None:
        self._job = job
        self._roles = roles_in(nodes)
        self._paths = set(job.work.files.paths())
        self._tasks = " ".join(job.tasks)
        literals = [literal for literal in literals_in(*nodes) if self._role(literal).use != "fixed"]
        self._counts = Counter(literal.value for literal in literals)
        self._at_top = {literal.value for literal in literals_in(*(n for n in nodes if not isinstance(n, Definition)))}
        self._pieces = {part for n in nodes for s in ast.walk(n) if isinstance(s, ast.JoinedStr) for part in s.values}
        texts = [literal for literal in literals if isinstance(literal.value, str)]
        self._inputs = list(dict.fromkeys(str(text.value) for text in texts if self._is_input(text)))
        self._inputs.sort(key=lambda path: (not periods_in(path), path not in self._at_top))
        self._stated = periods_in(" ".join([*self._inputs, *job.inputs, job.tasks[0]]))
        used = [p for text in texts if text.value not in self._inputs for p in self._periods(str(text.value))]
        self.signature = Signature(self._inputs[0] if self._inputs else "", used)
        for path in self._inputs:
            self.signature.parameter("path", path, required=not self._is_standing_file(path))
        for literal in literals:  # First, so that a title that comes earlier can use them.
            if self._is_option(literal):
                self._option(literal)

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        value, role = node.value, self._role(node)
        if role.use == "fixed" or isinstance(value, bool) or not isinstance(value, str | int | float):
            return node
        variable = self._variable(node, value, role)
        if variable is None:
            return self._text(value) or node if isinstance(value, str) else node
        return variable.use(role)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        parts: list[ast.expr] = []
        for part in node.values:
            if isinstance(part, ast.Constant) and self._role(part).use != "fixed":
                text = self._text(str(part.value))
                parts += text.values if text else [part]
            else:
                parts.append(self.visit(part))
        return ast.JoinedStr(parts)

    def visit_List(self, node: ast.List | ast.Tuple | ast.Set) -> ast.AST:
        """A list of files or of months is one parameter, since next time it may be longer."""
        role, items = self._role(node), [item for item in node.elts if isinstance(item, ast.Constant)]
        values = [item.value for item in items]
        is_whole = len(items) == len(node.elts) > 0 and all(self._role(item).use == "other" for item in items)
        if is_whole and not isinstance(node, ast.Tuple) and all(value in self._inputs for value in values):
            return self.signature.replace_by_list("paths", values).use(role)
        if is_whole and (part := _part_of_date(role)) and all(isinstance(value, int) for value in values):
            return self.signature.parameter(f"{part}s", values, required=True).use(role)
        return self.generic_visit(node)

    visit_Tuple = visit_Set = visit_List

    def visit_Dict(self, node: ast.Dict) -> ast.AST:
        """Rates by year are a table to look things up in."""
        keys = [ast.unparse(key) for key in node.keys if isinstance(key, ast.Constant)]
        if len(keys) > 1 and all(map(periods_in, keys)) and all(isinstance(v, ast.Constant) for v in node.values):
            return (
                node
                if not any(getattr(v, "value", "") in self._inputs for v in node.values)
                else self.generic_visit(node)
            )
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        """`df.January` names a month's column."""
        self.generic_visit(node)
        if node.attr[0].isupper() and [period.text for period in self._periods(node.attr)] == [node.attr]:
            return ast.Subscript(node.value, self.visit(ast.Constant(node.attr)), node.ctx)
        return node

    def _variable(self, node: ast.Constant, value: str | int | float, role: Role) -> Variable | None:
        if isinstance(value, str) and value in self._inputs:
            return self.signature.parameter("path", value)
        if isinstance(value, str) and self._is_output(value):
            return self.signature.output(value, self._text(value))
        if str(value).isdecimal() and (part := self._part_of_date(int(value), role)):
            return self.signature.number(part, value)
        found = self._periods(value) if isinstance(value, str) else []
        if [period.text for period in found] == [value]:
            return self.signature.period(found[0]) if found[0].format != "%Y" else None
        if self._is_length_of_month(value, role):
            return self.signature.parameter("days", value, required=True)
        if not isinstance(value, str) and role.use in ("assigned", "operand", "passed") and self._was_copied(value):
            return self.signature.parameter("number", value, required=True)
        return self._option(node) if self._is_option(node) else None

    def _text(self, text: str) -> ast.JoinedStr | None:
        """The text as an f-string, if a part of it varies."""
        spans = [(period.start, period.end, self.signature.period(period)) for period in self._periods(text)]
        spans += [
            (*m.span(m.lastindex or 0), self.signature.number("month", m[m.lastindex or 0]))
            for m in _QUERY.finditer(text)
        ]
        for path in self._inputs if text not in self._inputs else ():
            if found := re.search(rf"(?<![\w./-]){re.escape(path)}(?!\w)", text):
                spans.append((*found.span(), self.signature.parameter("path", path)))
        spans += self.signature.options_in(text) if not re.search(r"(?i)\bselect\b|[=<>]", text) else []
        parts: list[ast.expr] = []
        position = 0
        for start, end, variable in sorted(spans, key=lambda span: (span[0], -span[1])):
            if start >= position:
                parts += [ast.Constant(text[position:start]), ast.FormattedValue(variable.use(), -1, None)]
                position = end
        return ast.JoinedStr([*parts, ast.Constant(text[position:])]) if parts else None

    def _periods(self, text: str) -> list[Period]:
        periods = periods_in(text)
        if len({period.month for period in periods}) > 11 or (
            re.fullmatch(r"Q[13]|#?[0-9A-Fa-f]{6}", text) and not self._is_said(text)
        ):
            return []  # A calendar, a quartile or a colour.
        return [period for period in periods if not self._is_long_ago(period.year)]

    def _is_said(self, text: str) -> bool:
        return (
            any(p.text.lower() == text.lower() or (p.year and str(p.year) in text) for p in self._stated)
            or "quarter" in self._tasks.lower()
        )

    def _is_long_ago(self, year: int | None) -> bool:
        """A date well before the job's own, such as the start of a contract, is part of its rule."""
        years = [period.year for period in self._stated if period.year]
        return bool(year and years and year < min(years) - 1)

    def _part_of_date(self, number: int, role: Role) -> str:
        part = _part_of_date(role)
        if part == "year" or (2001 <= number <= 2047 and not self._is_size(role)):
            return "year" if number > 1900 and not self._is_long_ago(number) else ""
        months = {period.month for period in self._stated} - {None}
        # In `month >= 4`, for a job on January, the 4 is where the fiscal year starts.
        is_rule = part == "month" and role.use in ("bound", "assigned") and months and number not in months
        is_rule = is_rule and (role.use == "bound" or role.name.lower() != "month")
        return "" if is_rule or number == 0 or (part == "day" and (number == 1 or role.name != "day")) else part

    def _is_length_of_month(self, value: object, role: Role) -> bool:
        """As in `total / 28` for February. In April, 30 may as well be a convention, so the caller is asked."""
        lengths = {calendar.monthrange(year, p.month)[1] for p in self._stated if p.month for year in (2023, 2024)}
        is_counted = role.use == "operand" or (role.use in ("assigned", "passed") and "days" in role.name.lower())
        return is_counted and value in lengths and not re.search(rf"(?<![\w./-]){value}(?![\w/-])", self._tasks)

    def _is_size(self, role: Role) -> bool:
        return role.use == "operand" or bool(re.search("amount|price|total|size|limit|rows|width", role.name.lower()))

    def _is_input(self, node: ast.Constant) -> bool:
        value, role = str(node.value), self._role(node)
        path = posixpath.normpath(value)
        if node in self._pieces or role.use in ("key", "equal", "excluded") or path == "." or self._is_output(value):
            return False
        if path in self._paths:
            entry = self._job.work.files.entry(path)
            holds_output = any(written.startswith(f"{path}/") for written in self._job.written)
            is_named = role.use in ("assigned", "passed") or role.name in _TAKES_FOLDER
            return bool(entry and entry.is_file) or (is_named and not holds_output)
        return bool(FILE_NAME.fullmatch(value) or ("*" in value and "/" in value and fnmatch.filter(self._paths, path)))

    def _is_output(self, value: str) -> bool:
        path = posixpath.normpath(value)
        outputs = self._job.written - self._job.inputs
        return "." in posixpath.basename(path) and any(f"/{output}".endswith(f"/{path}") for output in outputs)

    def _is_standing_file(self, path: str) -> bool:
        """Such as a price list that is read beside the month's file."""
        was_made = posixpath.normpath(path) in self._job.work.files.changes(self._job.work.turns[0].position)
        if was_made or periods_in(path) or re.search(r"\d", posixpath.splitext(path)[0]):
            return False
        return path not in self._at_top or bool(periods_in(self._inputs[0]))

    def _was_copied(self, number: float) -> bool:
        """Whether the model took the number from what an earlier action printed."""
        if len(str(number).replace(".", "").strip("0")) < 3 or number < 100 or number in (365, 1024, 365.25):
            return False
        first = next((s.step for s in self._job.session if any(c.value == number for c in literals_in(s.node))), 0)
        printed = " ".join(step.result.text for step in self._job.work.steps[:first])
        said = " ".join([*(turn.task for turn in self._job.work.turns), *self._job.work.taught])
        return number in set(map(float, numbers_in(printed))) - set(map(float, numbers_in(said)))

    def _is_option(self, node: ast.Constant) -> bool:
        """A value that the task names, or that is passed to one of the job's functions."""
        value, role = node.value, self._role(node)
        text = str(value)
        if isinstance(value, bool) or not isinstance(value, str | int | float) or node in self._pieces:
            return False
        if value in self._inputs or self._is_output(text) or periods_in(text) or _part_of_date(role):
            return False
        if self.signature.options >= MAX_OPTIONS and not self.signature.has(value):
            return False
        is_named = bool(re.search(rf"(?<![\w.]){re.escape(text)}(?!\.?\w)", self._tasks))
        if role.use == "passed" and value in self._at_top:
            return True
        if isinstance(value, str):
            names_file = role.use == "assigned" and self._names_input(value)
            return names_file or (is_named and role.use in ("equal", "assigned") and len(text) > 1)
        # In "the top 3, rounded to 3 places", one parameter would change both.
        has_one_role = self._counts[value] == 1 or value >= 1000
        return is_named and has_one_role and role.use != "key" and (value > 2 or isinstance(value, float))

    def _names_input(self, value: object) -> bool:
        return len(str(value)) > 1 and any(str(value) in re.split(r"[/_.]", path) for path in self._job.inputs)

    def _option(self, node: ast.Constant) -> Variable:
        role = self._role(node)
        words = re.findall(r"[a-z_][a-z_0-9]*", role.name.lower()) if role.use == "equal" else []
        stem = words[-1] if words and words[-1] != "str" else "value" if isinstance(node.value, str) else "number"
        is_required = role.use == "assigned" and self._names_input(node.value)
        return self.signature.option(stem, node.value, is_required)

    def _role(self, node: ast.AST) -> Role:
        return self._roles.get(node, Role())


def _part_of_date(role: Role) -> str:
    found = _PART_OF_DATE.search(role.name.lower()) if role.use not in ("key", "operand") else None
    return (found[1] or "month") if found and not role.name.endswith("()") else ""
