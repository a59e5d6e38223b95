"""A function to be written: how it is shown, its examples, and the program that a reply amounts to."""

import ast
import re
import textwrap
from dataclasses import dataclass

from ..common.syntax import parse
from ..common.text import code_blocks
from ..errors import InputError
from .languages import Language

_FUTURE = re.compile(r"^from __future__ import .*\n", re.MULTILINE)
_ARROW = r"(?:==>|=>|==|->|➞|(?:should )?returns?)"


@dataclass(frozen=True)
class Function:
    """`signature` ends in the function's header. Imports and helpers may come before that."""

    signature: str
    docstring: str
    language: Language

    def __post_init__(self) -> None:
        if not self._headers(self.signature):
            raise InputError(f"{self.signature[:80]!r} is no signature: it has no `{self.language.keyword} NAME(`.")

    @classmethod
    def of_prompt(cls, prompt: str, language: Language) -> "Function":
        """Split source that ends where the function's body would begin."""
        tree = parse(f"{prompt.rstrip()}\n    pass", magics=False) if language.name == "python" else None
        if tree and isinstance(last := tree.body[-1], ast.FunctionDef):
            said = (n for n in last.body if isinstance(n, ast.Expr) and isinstance(n.value, ast.Constant))
            # As it is written: Python would turn the \n of an example into a line break.
            text = next((ast.get_source_segment(prompt, node) or "" for node in said), "").strip("\"'")
            first, _, rest = text.partition("\n")
            signature = "\n".join(prompt.split("\n")[: last.body[0].lineno - 1])
            return cls(signature.strip(), f"{first.strip()}\n{textwrap.dedent(rest)}".strip(), language)
        comment = re.compile(r"^[ \t]*//+ ?(.*)\n", re.MULTILINE)
        return cls(comment.sub("", prompt).strip(), "\n".join(comment.findall(prompt)), language)

    @property
    def name(self) -> str:
        return self._headers(self.signature)[-1][1]

    @property
    def shown(self) -> str:
        if self.language.name == "python":
            return f"{self._bare}:\n" + textwrap.indent(f'"""{self.docstring}\n"""', "    ")
        start = len(self._preamble)
        return f"{self._preamble}{textwrap.indent(self.docstring, '/// ')}\n{self._bare[start:]}"

    def stub(self, mark: str) -> str:
        return self._bare + self.language.stub.format(mark=mark)

    def examples(self) -> list[str]:
        """Tests made of what the docstring itself shows."""
        call = rf"{self.name}\(.*\)"
        two_lines = rf">>> *({call}) *\n[ \t]*(?!>>>)(\S.*)"
        one_line = rf"({call}) *(?:# *)?{_ARROW} *([^\n#]*[^\s#.,;])"
        # Above the examples, `f(1) = 3` tends to be part of a definition.
        start = self.docstring.lower().rfind("example") + 1
        text = self.docstring[:start] + self.docstring[start:].replace(") = ", ") == ")
        found = re.findall(f"{two_lines}|{one_line}", text)
        return [self.language.equal.format(call=a or c, expected=(b or d).strip()) for a, b, c, d in found]

    def program_in(self, reply: str) -> str:
        blocks = [code for _, code in code_blocks(reply)] or [reply]
        defined = {block: [header[1] for header in self._headers(block)] for block in blocks}
        if (code := next((block for block in reversed(blocks) if self.name in defined[block]), None)) is None:
            body = textwrap.indent(textwrap.dedent(blocks[0]), "    ").rstrip()
            return f"{self._bare}:\n{body}\n" if self.language.name == "python" else f"{self._bare} {{\n{body}\n}}\n"
        taken = {*defined[code], "main"}
        helpers = [block for block, names in defined.items() if names and not taken & set(names)]
        parts = map(textwrap.dedent, [*helpers, code])
        code = "\n".join(_without_trials(part, self.name) if self.language.name == "python" else part for part in parts)
        return code if self._preamble.strip() in code else after(self._preamble, code)

    @property
    def _bare(self) -> str:
        return self.signature.rstrip(" \t\n:{")

    @property
    def _preamble(self) -> str:
        return self.signature[: self._headers(self.signature)[-1].start()]

    def _headers(self, code: str) -> list[re.Match[str]]:
        return list(re.finditer(rf"^[ \t]*(?:pub )?{self.language.keyword} +(\w+) *[(<]", code, re.MULTILINE))


def after(preamble: str, code: str) -> str:
    """Python allows nothing before an import from `__future__`."""
    return "".join(_FUTURE.findall(code)) + preamble + _FUTURE.sub("", code)


def _without_trials(code: str, name: str) -> str:
    """Models append calls and assertions of their own, and a wrong one would fail every test."""
    lines, tree = code.split("\n"), parse(code, magics=False)
    for node in reversed(tree.body if tree else []):
        tries_it = re.search(rf"\b(?:{name}\(|print\(|assert\b|__name__)", ast.unparse(node))
        if isinstance(node, ast.FunctionDef | ast.ClassDef) or not tries_it:
            break
        del lines[node.lineno - 1 :]
    return "\n".join(lines).rstrip() + "\n"
