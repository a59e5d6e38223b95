"""The parameters of a wrapped job, and the lines at its top that work other values out from them."""

import ast
import itertools
import keyword
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from .periods import Period, periods_in
from .roles import Role

FROM_FILE_NAME = '''def _from_file_name(path, pattern, parameter):
    """The part of a file's name that says which period it is for."""
    import os
    import re

    found = re.findall(pattern, os.path.basename(path), re.IGNORECASE)
    if len(found) != 1:
        raise ValueError(f"The name of {path} does not say which {parameter} it is for. Give the {parameter} too.")
    return found[0]'''


@dataclass(eq=False)
class Variable:
    """A parameter, or with a `formula` a value that is worked out. It is named once all uses are known.

    An optional parameter's default is its `value`, unless it has a `fallback`. Formulas name others as `{0}`.
    """

    stem: str
    value: Any
    required: bool = False
    formula: tuple[str, "Variable"] | None = None
    fallback: ast.expr | None = None
    period: Period | None = None
    name: str = ""
    uses: list[tuple[ast.Name, Role]] = field(default_factory=list)

    def use(self, role: Role | None = None) -> ast.Name:
        self.uses.append((ast.Name(self.stem, ast.Load()), role or Role()))
        return self.uses[-1][0]


class Signature:
    """`path` is the job's main input, and `periods` are those in the rest of its code."""

    def __init__(self, path: str, periods: Sequence[Period]) -> None:
        self._variables: dict[tuple[str, str], Variable] = {}
        self._options: dict[str, Variable] = {}
        self._path = path
        self._in_name = periods_in(posixpath.basename(path))
        months = [period for period in (*self._in_name, *periods) if period.month]
        # One month is the job's own. Its other spellings follow from it, so they cannot disagree.
        same = [period for period in months if period.month == months[0].month]
        self._month = next((period for period in same if period.year), same[0] if same else None)
        self._moment: Variable | None = None

    @property
    def options(self) -> int:
        return len(self._options)

    @property
    def parameters(self) -> list[Variable]:
        """Those in use: the required ones first, and of those the files. Outputs come last."""
        used = [variable for variable in self._variables.values() if variable.uses and not variable.formula]
        used.sort(key=lambda variable: variable.stem == "output")
        return sorted(used, key=lambda v: (not v.stem.startswith("path") or not self.is_passed(v), not v.required))

    def is_passed(self, variable: Variable) -> bool:
        """Whether the example gives it."""
        return variable.required or (variable.stem == "path" and variable.value == self._path)

    def has(self, value: object) -> bool:
        return repr(value) in self._options

    def parameter(self, stem: str, value: Any, required: bool = False) -> Variable:
        return self._variables.setdefault((stem, repr(value)), Variable(stem, value, required))

    def replace_by_list(self, stem: str, values: list[Any]) -> Variable:
        if self._path in values:
            self._in_name = []
        return self.parameter(stem, values, required=True)

    def option(self, stem: str, value: Any, required: bool) -> Variable:
        if not self.has(value):
            self._options[repr(value)] = self.parameter(stem, value, required)
        return self._options[repr(value)]

    def options_in(self, text: str) -> Iterator[tuple[int, int, Variable]]:
        """Where a title or a file name repeats the value of an option."""
        for option in self._options.values():
            if isinstance(option.value, str) and len(option.value) > 2 and option.value.lower() != text.lower():
                for found in re.finditer(rf"(?i)(?<![a-z]){re.escape(option.value)}(?![a-z])", text):
                    if found[0] == option.value and (" " in text or "." in text):
                        yield *found.span(), option
                    elif found[0].islower() and "." in text:
                        yield *found.span(), self._worked_out(f"{option.stem}_text", found[0], "{0}.lower()", option)

    def output(self, path: str, varying: ast.expr | None) -> Variable:
        variable = self.parameter("output", path)
        variable.fallback = variable.fallback or varying
        return variable

    def period(self, period: Period) -> Variable:
        own = self._month
        if period.format == "%Y":
            return self.number("year", int(period.text))
        if not (own and period.month == own.month and period.year in (None, own.year)):
            return self._period_parameter(period, period.text)
        if period.text == own.text:
            self._own_moment()
            return self._period_parameter(own, own.text)
        stem = "month_name" if period.format == "%B" else "month_text"
        return self._worked_out(stem, period.text, period.spelling("{0}"), self._own_moment())

    def number(self, part: str, value: Any) -> Variable:
        """A year, a month or the like, which the code has as a number or as digits."""
        own, number = self._month, int(value)
        if own and number == {"month": own.month, "year": own.year}.get(part):
            variable = self._worked_out(f"{part}_number", number, f"{{0}}.{part}", self._own_moment())
        else:
            variable = self._period_parameter(Period(part, str(number)), number)
        if isinstance(value, str):
            width = 2 if value.startswith("0") else 1
            return self._worked_out(f"{part}_text", value, f"str({{0}}).zfill({width})", variable)
        return variable

    def _period_parameter(self, period: Period, value: Any) -> Variable:
        variable = self.parameter(period.kind.removesuffix(" name"), value, required=True)
        variable.period = variable.period or period
        alike = [other for other in self._in_name if other.kind == period.kind]
        if len(alike) == 1 and alike[0].text == period.text and variable.required:
            path = self.parameter("path", self._path).use()
            arguments = [path, ast.Constant(alike[0].pattern), ast.Constant(variable.stem)]
            read = ast.Call(ast.Name("_from_file_name", ast.Load()), arguments, [])
            variable.fallback = read if isinstance(value, str) else ast.Call(ast.Name("int", ast.Load()), [read], [])
            variable.required = False
        return variable

    def _own_moment(self) -> Variable:
        assert self._month
        month, format = self._period_parameter(self._month, self._month.text), self._month.format
        code = "_datetime.strptime({0}[:3], '%b')" if format == "%B" else f"_datetime.strptime({{0}}, {format!r})"
        self._moment = self._worked_out("period", None, code, month)
        return self._moment

    def _worked_out(self, stem: str, value: Any, code: str, source: Variable) -> Variable:
        source.use()
        return self._variables.setdefault((stem, repr(value)), Variable(stem, value, formula=(code, source)))

    def give_names(self, taken: set[str], assigned_once: Collection[str]) -> None:
        """`year = 2024` is a parameter that already has its name."""
        dates = sorted((v for v in self.parameters if v.stem == "date"), key=lambda variable: str(variable.value))
        if len(dates) == 2 and all(date.period and date.period.format for date in dates):
            dates[0].stem, dates[1].stem = "start", "end"
        for variable in (*self.parameters, *(v for v in self._variables.values() if v.formula)):
            roles = [role for _, role in variable.uses]
            own = [role.name for role in roles if role.use == "assigned" and role.name in assigned_once]
            liked = [role.name.lower() for role in roles if role.use in ("assigned", "passed")]
            numbered = (f"{variable.stem}{number}" for number in itertools.count(2))
            free = (n for n in itertools.chain(liked, [variable.stem], numbered) if _is_name(n) and n not in taken)
            variable.name = own[0] if own and own[0].islower() else next(free)
            taken.add(variable.name)
            for node, _ in variable.uses:
                node.id = variable.name

    def declared(self) -> str:
        parts = []
        for variable in self.parameters:
            kind = type(variable.value).__name__
            kind += f"[{type(variable.value[0]).__name__}]" if isinstance(variable.value, list) else ""
            kind = "float" if kind == "int" and variable.stem == "number" and variable.required else kind
            default = " | None = None" if variable.fallback else "" if variable.required else f" = {variable.value!r}"
            parts.append((bool(default), f"{variable.name}: {kind}{default}"))
        return ", ".join(text for _, text in sorted(parts, key=lambda part: part[0]))

    def arguments(self) -> str:
        """Files go by position, and the rest by name, so that the example says what each is."""
        passed = sorted(filter(self.is_passed, self.parameters), key=lambda variable: not variable.required)
        files = list(itertools.takewhile(lambda variable: variable.stem.startswith("path"), passed))
        return ", ".join([*(repr(v.value) for v in files), *(f"{v.name}={v.value!r}" for v in passed[len(files) :])])

    def opening(self) -> list[str]:
        """The lines that come before the job's own."""
        late = [variable for variable in self.parameters if variable.stem == "output"]
        lines = [_fallback(variable) for variable in self.parameters if variable.fallback and variable not in late]
        for variable in self._variables.values():
            if (variable.formula and variable.uses) or variable is self._moment:
                assert variable.formula
                code, source = variable.formula
                lines.append(f"{variable.name} = {code.format(source.name)}")
                if variable is self._moment and self._month:  # So "february" is as good as "February".
                    lines.append(f"{source.name} = {self._month.spelling(variable.name)}")
            elif variable.uses and variable.period and variable.period.kind == "date" and variable.period.format:
                format = variable.period.format  # Dates are often compared as text, so another spelling must not pass.
                lines.append(f"{variable.name} = _datetime.strptime({variable.name}, {format!r}).strftime({format!r})")
        return [*lines, *(_fallback(variable) for variable in late if variable.fallback)]


def _fallback(variable: Variable) -> str:
    assert variable.fallback
    return f"{variable.name} = {variable.name} or {ast.unparse(variable.fallback)}"


def _is_name(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name)
