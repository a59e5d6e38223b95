"""Code that may become a skill, and the reasons why it may not."""

import ast
import keyword
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace

from ...common.syntax import parse
from ...events import ExecutionResult
from ..skill import MAX_EXAMPLE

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
    turn's verdict covers it only if it `gave_result`.
    """

    name: str
    source: str
    call: str
    expected: ExecutionResult
    whole: bool = False
    gave_result: bool = True

    def renamed(self, name: str) -> "Candidate":
        old = re.escape(self.name)
        # In the code's own words only: not an attribute, a keyword argument or a part of a string.
        pattern = re.compile(rf"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|(?<![\w.]){old}\b(?!=)""")

        def rename(match: re.Match[str]) -> str:
            return re.sub(rf"(?<![\w.]){old}(?=\()", name, match[1]) if match[1] else name

        return replace(self, name=name, source=pattern.sub(rename, self.source), call=pattern.sub(rename, self.call))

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


def holds_secret(text: str, mask: Callable[[str], str]) -> bool:
    return mask(text) != text or bool(_CREDENTIAL.search(text))


def valid_name(wanted: str) -> str:
    """A name that is fit both for a module and, with hyphens, for an Agent Skills folder."""
    ascii_only = unicodedata.normalize("NFKD", wanted).encode("ascii", "ignore").decode()
    words = re.findall("[a-z0-9]+", re.sub("(?<=[a-z])(?=[A-Z])", "_", ascii_only).lower())
    name = "_".join(words)[:MAX_NAME].rstrip("_")
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"skill_{name}".rstrip("_")
