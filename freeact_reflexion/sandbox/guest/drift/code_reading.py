"""Works out a `CodeUse` from a skill's source, and from the queries in it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable

from .code_use import CodeUse, folded

_SQL = re.compile(
    r"\b(select\s.*\sfrom|where\s.*[=<>]|group by|order by)|^\s*(select|from|where|and|join)\s", re.I | re.S
)
_SQL_WRITE = re.compile(r"\b(insert|update|delete|create|drop|alter|replace)\s", re.IGNORECASE)
_SQL_TEST = re.compile(r"""(\w+)["`\])]*\s*(?:==?|!=|<>|(?:not\s+)?(?:in|like)\b)\s*[(\[]?\s*(['"?:@\d])""", re.I)
_SQL_JOIN = re.compile(r"\b(?:on|using)\b[\s(]*([\w.\"]+)(?:\s*=\s*([\w.\"]+))?", re.IGNORECASE)
_SQL_CLEANED = re.compile(r"\b(lower|upper|trim)\s*\((?=[^,)]*?(\w+)\"?\s*\))", re.IGNORECASE)

_TESTS = {"isin", "eq", "ne", "startswith", "endswith", "contains", "match", "fullmatch"}
_AGGREGATES = {"sum", "mean", "median", "min", "max", "std", "cumsum", "agg"}
_CASE = {"lower", "upper", "casefold", "title", "capitalize"}
_CLEANING = {"case": _CASE, "spaces": {"strip"}}
_BY_HEADER = {"index", "zip", "DictReader", "read_csv", "read_excel", "load_table", "DataFrame"}


def use_of(sources: Iterable[str]) -> CodeUse:
    reader = _Reader()
    for source in sources:
        reader.visit(ast.parse(source))
    use = reader.use
    use.finds_header |= bool(use.calls & _BY_HEADER)
    use.computes |= bool(use.calls & {"float", "Decimal"})
    use.any_separator |= bool(use.calls & {"Sniffer", "load_table"})
    use.all_sheets |= reader.loops_over_sheets
    use.writes_sql |= "to_sql" in use.calls
    use.keys |= reader.indexed if use.calls & {"map", "to_dict", "join"} else set()
    use.any_case -= reader.tested_without["case"] - reader.cleaned["case"]
    use.stripped -= reader.tested_without["spaces"] - reader.cleaned["spaces"]
    return use


def _words(*nodes: ast.AST) -> set[str]:
    """What may name a column in these expressions. A position is written as `#2`."""
    words = set()
    for node in (inner for outer in nodes for inner in ast.walk(outer)):
        value = node.value if isinstance(node, ast.Constant) else getattr(node, "attr", getattr(node, "id", None))
        if isinstance(value, str):
            words.add(folded(value))
        elif isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
            words.add(f"#{node.slice.value!r}")
    return words


def _constants(node: ast.AST) -> list[object]:
    """The value of a constant, or those of a collection of constants."""
    return [item.value for item in getattr(node, "elts", [node]) if isinstance(item, ast.Constant)]


class _Reader(ast.NodeVisitor):
    def __init__(self) -> None:
        self.use = CodeUse()
        self.indexed: set[str] = set()
        self.loops_over_sheets = False
        # A column that is cleaned only on the way to somewhere else is still tested as it is.
        self.cleaned: dict[str, set[str]] = {kind: set() for kind in _CLEANING}
        self.tested_without: dict[str, set[str]] = {kind: set() for kind in _CLEANING}

    def visit_Expr(self, node: ast.Expr) -> None:
        if not isinstance(node.value, ast.Constant):  # A docstring.
            self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> None:
        if isinstance(text := node.value, str):
            self.use.names.add(folded(text))
            self.use.literals.add(text)
            self.use.writes_sql |= bool(_SQL_WRITE.search(text))
            if order := re.search(r"%-?([dm])\W%-?[dm]\W%[yY]", text):
                self.use.date_order = "DD" if order[1] == "d" else "MM"
            if _SQL.search(text):
                self._query(text)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> None:
        """Its words are prose, unless it is a query."""
        text = "".join(str(part.value) if isinstance(part, ast.Constant) else "?" for part in node.values)
        self.use.writes_sql |= bool(_SQL_WRITE.search(text))
        if _SQL.search(text):
            self._query(text)
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                self.visit(part.value)

    def visit_Attribute(self, node: ast.Attribute) -> None:
        self.use.names.add(folded(node.attr))
        self.use.calls.update({node.attr} & {"active"})
        self.visit(node.value)

    def visit_alias(self, node: ast.alias) -> None:
        self.use.calls.update({node.name} & {"load_table"})

    def visit_Compare(self, node: ast.Compare) -> None:
        if isinstance(node.ops[0], (ast.Eq, ast.NotEq, ast.In, ast.NotIn)):
            self._test(node.left, node.comparators[0])
            self._test(node.comparators[0], node.left)
        self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> None:
        owner = getattr(node.value, "attr", "")
        across = node.slice.elts[-1] if isinstance(node.slice, ast.Tuple) and node.slice.elts else None
        if (owner in ("iloc", "iat") and across and ast.unparse(across) != ":") or owner == "columns":
            self._places(across or node.slice)
        elif isinstance(node.slice, ast.Constant) and type(node.slice.value) is int:
            self.use.places.add(node.slice.value)
        elif isinstance(node.slice, ast.UnaryOp):
            self.use.places.update(-value for value in _constants(node.slice.operand) if type(value) is int)
        self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> None:
        target = node.targets[0]
        self._assigned(_words(target), node.value)
        self.use.unpacks_rows |= isinstance(target, ast.Tuple)
        if getattr(target, "attr", "") == "columns" and isinstance(node.value, ast.List):
            self.use.by_place = self.use.unpacks_rows = True
        if isinstance(target, ast.Subscript) and not _words(target.value) & _words(node.value):
            self.use.keys |= set() if isinstance(target.slice, ast.Constant) else _words(target.slice)
        self.generic_visit(node)

    def visit_For(self, node: ast.For | ast.comprehension) -> None:
        source = _words(node.iter)
        self.use.unpacks_rows |= isinstance(node.target, ast.Tuple) and not source & {"items", "enumerate"}
        self.loops_over_sheets |= bool(source & {"worksheets", "sheetnames"}) and "#0" not in source
        self.generic_visit(node)

    visit_comprehension = visit_For

    def visit_DictComp(self, node: ast.DictComp) -> None:
        self.use.keys |= _words(node.key)
        self.use.finds_header |= bool(_words(node) & {"enumerate", "column", "colidx", "columnletter"})
        self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> None:
        use, name = self.use, getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        owner = node.func.value if isinstance(node.func, ast.Attribute) else node.func
        use.calls.add(name)
        if name in _TESTS and node.args:
            self._test(owner, node.args[0])
        elif name in _CASE:
            use.any_case |= _words(owner)
        elif name == "strip":
            use.stripped |= _words(owner)
        elif name in ("query", "eval") and node.args:
            self._query(ast.unparse(node.args[0]).lstrip("f")[1:-1])
        elif name in ("set_index", "zip") and node.args:
            (self.indexed if name == "set_index" else use.keys).update(_words(node.args[0]))
        elif name == "split" and node.args:
            use.separators.update(map(str, _constants(node.args[0])))
        use.unpacks_rows |= name == "cell"
        if name in _AGGREGATES and isinstance(node.func, ast.Attribute):
            last_step = getattr(getattr(owner, "func", None), "attr", "")
            use.all_numbers |= last_step in ("groupby", "resample") and not node.keywords and name != "agg"
            counts = isinstance(owner, (ast.Compare, ast.BinOp, ast.UnaryOp)) or last_step in (*_TESTS, "isna", "notna")
            use.computes |= not counts
        for keyword in node.keywords:
            self._keyword(keyword.arg or "", keyword.value)
        # A method's name is no column, and a file's mode is no label.
        for part in (owner, *(node.args[:1] if name == "open" else node.args), *node.keywords):
            self.visit(part)

    def _keyword(self, name: str, value: ast.expr) -> None:
        use, constants = self.use, _constants(value)
        use.calls.add(f"{name}=" if name == "index" else name)
        self._assigned({folded(name)}, value)
        if name in ("sep", "delimiter", "dialect"):
            use.separators.update(map(str, constants))
            use.any_separator |= constants in ([], [None]) or "[" in str(constants[0])
        elif name in ("on", "left_on", "right_on"):
            use.keys |= _words(value)
        elif name == "index_col":
            self.indexed |= _words(value)
        elif name == "sheet_name":
            use.all_sheets |= constants == [None]
        elif name == "dayfirst" and constants == [True]:
            use.date_order = "DD"
        elif name == "case" and constants == [False]:
            use.any_case |= use.tested
            self.cleaned["case"] |= use.tested
        elif name == "usecols" and any(type(constant) is int for constant in constants):
            self._places(value)
        elif name in ("names", "fieldnames") and use.calls & {"read_csv", "DictReader"} and constants:
            use.by_place = use.unpacks_rows = True

    def visit_Dict(self, node: ast.Dict) -> None:
        for key, value in zip(node.keys, node.values, strict=True):
            self._assigned(_words(key) if key else set(), value)
        self.generic_visit(node)

    def _assigned(self, target: set[str], value: ast.expr) -> None:
        for kind, calls in _CLEANING.items():
            self.cleaned[kind] |= target if calls & _words(value) else set()

    def _places(self, node: ast.expr) -> None:
        places = [value for value in _constants(node) if type(value) is int]
        self.use.by_place = True
        self.use.places.update(places)
        self.use.unpacks_rows |= not places

    def _test(self, subject: ast.expr, against: ast.expr) -> None:
        constants = _constants(against)
        if texts := [value for value in constants if isinstance(value, str) and value]:
            self.use.compared.update(texts)
            self.use.tested |= _words(subject)
            for kind, calls in _CLEANING.items():
                self.tested_without[kind] |= set() if calls & _words(subject) else _words(subject)
        elif any(type(value) is int for value in constants):
            self.use.tested_codes |= _words(subject)

    def _query(self, text: str) -> None:
        """Read SQL, or the text of `DataFrame.query`."""
        use = self.use
        quoted = [single or double for single, double in re.findall(r"'([^']*)'|\"([^\"]*)\"", text)]
        use.literals.update(quoted)
        use.compared.update(quoted)
        use.names.update(map(folded, [*re.findall(r"\w+", text), *quoted, *re.findall(r"[`\[](.*?)[`\]]", text)]))
        for column, start in _SQL_TEST.findall(text):
            (use.tested_codes if start.isdigit() else use.tested if start in "'\"" else set()).add(folded(column))
        for sides in _SQL_JOIN.findall(text):
            use.keys.update(folded(side.rpartition(".")[2].strip('"')) for side in sides if side)
        for function, column in _SQL_CLEANED.findall(text):
            (use.stripped if function.lower() == "trim" else use.any_case).add(folded(column))
        use.computes |= bool(re.search(r"select\s+\*", text, re.IGNORECASE))
        use.calls.update(["drop_duplicates"] if re.search(r"select\s+distinct", text, re.IGNORECASE) else [])
