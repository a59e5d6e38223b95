"""Reads a skill from its files: an Agent Skills folder, a module or a package."""

import ast
import hashlib
import importlib.util
import keyword
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ..common.names import binds, reads
from ..common.syntax import parse_module
from ..common.text import code_blocks, decoded, one_line
from ..errors import InputError

FORMAT = 1
MAX_FILE_BYTES = 2**20
MAX_EXAMPLE = 1_500

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)---[ \t]*(?:\n|\Z)(.*)", re.DOTALL)
# YAML does not allow "description: Use when: ..." without quotes, but people write it and other agents read it.
_BARE_DESCRIPTION = re.compile(r"^description: ++(?=.*: )(\w.*+)(?!\n[ \t])", re.MULTILINE)


@dataclass(frozen=True)
class Skill:
    """`name` is what it imports as. `example` is a worked call, and `task` what that was for.

    `status` is "verified", "unverified" or "flagged". `digest` is of its code, and `fingerprint` of its
    code less names and comments. It was made under the `rules`, and `review` says why it may be out of date.
    """

    name: str
    description: str
    kind: Literal["module", "instructions", "tool"] = "module"
    status: str = "unverified"
    path: str = ""
    signatures: tuple[str, ...] = ()
    example: str = ""
    output: str = ""
    digest: str = ""
    fingerprint: str = ""
    metadata: dict[str, str] = field(default_factory=dict)
    worked: int = 0
    failed: int = 0
    review: str = ""
    calls_model: bool = False
    rules: tuple[int, ...] = ()

    @property
    def task(self) -> str:
        return self.metadata.get("task", "")

    @property
    def version(self) -> int:
        return version_in(self.metadata)


class BrokenSkillError(InputError):
    pass


def version_in(metadata: dict[str, str]) -> int:
    stated = str(metadata.get("version", ""))
    return int(stated) if stated.isascii() and stated.isdigit() and len(stated) < 9 else 1


def module_name(name: str) -> str:
    return name.replace("-", "_")


def folder_name(name: str) -> str:
    return name.replace("_", "-")


def script_of(path: Path) -> Path:
    """Where the skill at `path` has its code, if it has any."""
    if path.is_file():
        return path
    if not (path / "SKILL.md").exists():
        return path / "__init__.py"
    package = path / "scripts" / module_name(path.name) / "__init__.py"
    return package if package.exists() else package.parent.with_suffix(".py")


def read_skill(path: Path) -> Skill:
    script = script_of(path)
    name = path.stem if path.is_file() else module_name(path.name)
    facts: dict[str, Any] = _read_code(script, name) if script.exists() else {"kind": "instructions"}
    if (path / "SKILL.md").exists():
        facts.update(_read_page(path / "SKILL.md"))
    elif not (path.stem if path.is_file() else path.name).isidentifier():
        raise BrokenSkillError(f"{path.name} cannot be imported under that name; use letters, digits and _")
    metadata = facts.get("metadata", {})
    # Other tools use these keys too, and an edit by hand is not verified.
    vouched = "freeact-format" in metadata and metadata.get("digest") in (None, facts.get("digest"))
    status = "verified" if vouched and metadata.get("status") == "verified" else "unverified"
    return Skill(name, status=status, path=str(path), **facts)


def read_file(path: Path) -> bytes:
    try:
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            raise OSError(0, "it is not a file of at most 1 MB")
        return path.read_bytes()
    except OSError as error:
        raise BrokenSkillError(f"{path.name} cannot be read: {error.strerror}") from error


def read_source(path: Path) -> str:
    try:
        return importlib.util.decode_source(read_file(path))
    except (SyntaxError, UnicodeError, LookupError):
        raise BrokenSkillError(f"{path.name} is not UTF-8, so Python cannot read it; save it as UTF-8") from None


def digest_of(source: str) -> str:
    return hashlib.sha256(source.strip().encode(errors="replace")).hexdigest()[:16]


def fingerprint_of(tree: ast.Module) -> str:
    """The same for code that differs only in its own names, docstrings, annotations and defaults."""
    own: dict[str, int] = {}
    marks: list[Any] = []

    def visit(node: ast.AST) -> None:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            return
        bound = isinstance(node, ast.FunctionDef | ast.arg) or isinstance(getattr(node, "ctx", None), ast.Store)
        name = getattr(node, "id", None) or getattr(node, "arg", None) or getattr(node, "name", None)
        if bound and name:
            own.setdefault(name, len(own))
        value = node.value if isinstance(node, ast.Constant) else getattr(node, "attr", None)
        marks.append((type(node).__name__, name if isinstance(node, ast.keyword) else own.get(name or "", name), value))
        for key, children in ast.iter_fields(node):
            if key not in ("annotation", "returns"):
                for child in children if isinstance(children, list) else [children]:
                    if isinstance(child, ast.AST):
                        visit(child)

    visit(tree)
    return digest_of(repr(marks))


def calls_model(tree: ast.Module) -> bool:
    """Whether it uses the kernel's `llm` or `llm_map`, and not something of its own by that name."""
    is_imported = any(getattr(node, "module", None) == "freeact_guest.models" for node in ast.walk(tree))
    return is_imported or not {"llm", "llm_map"}.isdisjoint(reads(tree) - binds(tree))


def split_page(text: str) -> tuple[dict[str, Any], str]:
    """A SKILL.md's front matter, with every value a string, and its body."""
    import yaml

    if not (match := _FRONT_MATTER.fullmatch(text)):
        raise BrokenSkillError("SKILL.md does not start with front matter between two lines of ---")
    try:
        front = yaml.load(_BARE_DESCRIPTION.sub(r"description: >-\n  \1", match[1]), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise BrokenSkillError(f"the front matter of SKILL.md is not YAML ({one_line(str(error), 120)})") from None
    if not (isinstance(front, dict) and isinstance(front.get("description"), str) and front["description"].strip()):
        raise BrokenSkillError("SKILL.md has no description")
    return front, match[2]


def _read_page(path: Path) -> dict[str, Any]:
    front, body = split_page(decoded(read_file(path)))
    stated = front.get("metadata")
    stated = stated if isinstance(stated, dict) else {}
    metadata = {k: v[:1000] for k, v in stated.items() if isinstance(v, str)}
    if packages := stated.get("packages"):  # It may be a list, and if it were cut it could name another package.
        entries = packages if isinstance(packages, list) else [packages]
        metadata["packages"] = " ".join(entry for entry in entries if isinstance(entry, str))
    if metadata.get("freeact-format", str(FORMAT)) != str(FORMAT):
        raise BrokenSkillError("it was written by a newer version of freeact-reflexion")
    first = dict(reversed(code_blocks(body)))
    example, output = (first.get(tag, "").removesuffix("\n") for tag in ("python", "output"))
    facts = {"description": one_line(front["description"], 1024), "metadata": metadata}
    if len(example) <= MAX_EXAMPLE and module_name(path.parent.name) in example:
        facts.update(example=example, output=output[:400])
    return facts


def _read_code(script: Path, name: str) -> dict[str, Any]:
    if not name.isidentifier() or keyword.iskeyword(name):
        raise BrokenSkillError(f"{name} cannot be imported under that name; use letters, digits and _")
    source = read_source(script)
    try:
        tree = parse_module(source)
    except SyntaxError as error:
        raise BrokenSkillError(f"{script.name} has a syntax error at line {error.lineno}: {error.msg}") from None
    public = [n for n in tree.body if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef) and n.name[0] != "_"]
    public.sort(key=lambda node: node.name != name)
    said = next(filter(None, map(ast.get_docstring, [tree, *public])), "")
    return {
        "description": one_line(said.partition("\n\n")[0] or f"The module {name}.", 300),
        "signatures": tuple(one_line(f"{node.name}({ast.unparse(node.args)})", 200) for node in public[:8]),
        "digest": digest_of(source),
        "fingerprint": fingerprint_of(tree),
        "calls_model": "llm" in source and calls_model(tree),
    }
