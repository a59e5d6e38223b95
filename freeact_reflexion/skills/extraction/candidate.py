"""Code that may become a skill, and the reasons why it may not."""

import ast
import keyword
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace

from ...common.names import Definition, Function, binds
from ...common.syntax import parse
from ...events import ExecutionResult
from ..skill import MAX_EXAMPLE, fingerprint_of

MAX_SOURCE = 20_000
MAX_LITERAL = 1_500
MAX_NAME = 56

_CREDENTIAL = re.compile(
    r"\[secret |-----BEGIN [A-Z ]*PRIVATE KEY|\b(?:sk-|ghp_|hf_|xox[bp]-|AKIA|AIza)[\w-]{12,}|://[^/\s:@{]+:[^/\s@{]+@"
    r"""|(?i:(?:password|passwd|secret|api_?key|token)['"]?(?:: \w+)?\s*[=:]\s*['"][^'"\s{]{6,}['"])"""
    r"""|Bearer [\w.-]{12,}"""
)


@dataclass(frozen=True)
class Candidate:
    """`source` defines the function `name`, and `call` imports and uses it. The turn printed `expected`.

    A `whole` candidate stands for all of the turn's work, so it has to write all of its files. The
    turn's verdict covers it only if it `gave_result`. `function` is the model's own name for the work, if it gave one.
    A `wrapped` one was put into a function mechanically.
    """

    name: str
    source: str
    call: str
    expected: tuple[ExecutionResult, ...]
    whole: bool = False
    gave_result: bool = True
    function: str = ""
    wrapped: bool = False

    @property
    def fingerprint(self) -> str:
        return fingerprint_of(parse(self.source) or ast.Module([], []))

    def renamed(self, name: str) -> "Candidate":
        """A helper or a variable that has the name already gives way."""
        if name == self.name:
            return self
        imports = [node for node in ast.walk(parse(self.source) or ast.Pass()) if isinstance(node, ast.alias)]
        if any(name in binds(alias) for alias in imports):
            name += "_job"
        source, call = (
            _renamed(_renamed(code, name, f"_{name}"), self.name, name) for code in (self.source, self.call)
        )
        return replace(self, name=name, source=source, call=call)

    def objection(self, mask: Callable[[str], str]) -> str | None:
        text = f"{self.source}\n{self.call}"
        if holds_secret(text, mask):
            return "its code holds a secret"
        tree = parse(self.source, magics=False)
        if tree is None:
            return "its code is not plain Python"
        docstrings = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        literals = (
            n for n in ast.walk(tree) if isinstance(n, ast.Constant | ast.List | ast.Tuple | ast.Dict | ast.Set)
        )
        bulky = any(len(ast.unparse(node)) > MAX_LITERAL for node in literals if id(node) not in docstrings)
        if bulky or len(self.source) > MAX_SOURCE or len(self.call) > MAX_EXAMPLE:
            return "its code holds bulk data, or is too long"
        return None


def _renamed(code: str, old: str, new: str) -> str:
    """In the code's own words only: not an attribute, a keyword argument or a part of a string."""
    tree = parse(code, magics=False)
    lines = [line.encode() for line in code.split("\n")]
    scopes = [node for node in ast.walk(tree or ast.Pass()) if isinstance(node, Function | ast.Lambda)]
    shadowed = {inner for scope in scopes if old in binds(scope.args) for inner in ast.walk(scope)}
    places = set()
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Name) and node.id == old and node not in shadowed:
            places.add((node.lineno - 1, node.col_offset))
        elif isinstance(node, Definition) and node.name == old:
            found = re.search(rb"(?:def|class)\s+", lines[node.lineno - 1])
            places.add((node.lineno - 1, found.end() if found else 0))
        elif isinstance(node, ast.ImportFrom) and [node.module, *(alias.name for alias in node.names)] == [old, old]:
            places |= {(node.lineno - 1, node.col_offset + len("from ")), (node.lineno - 1, node.names[0].col_offset)}
    for row, column in sorted(places, reverse=True):
        if lines[row][column:].startswith(old.encode()):
            lines[row] = lines[row][:column] + new.encode() + lines[row][column + len(old.encode()) :]
    return b"\n".join(lines).decode()


def holds_secret(text: str, mask: Callable[[str], str]) -> bool:
    return mask(text) != text or bool(_CREDENTIAL.search(text))


def valid_name(wanted: str) -> str:
    """A name that is fit both for a module and, with hyphens, for an Agent Skills folder."""
    ascii_only = unicodedata.normalize("NFKD", wanted).encode("ascii", "ignore").decode()
    words = re.findall("[a-z0-9]+", re.sub("(?<=[a-z])(?=[A-Z])", "_", ascii_only).lower())
    name = "_".join(words)[:MAX_NAME].rstrip("_")
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"skill_{name}".rstrip("_")
