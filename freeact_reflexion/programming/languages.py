"""Each language is a small description."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..errors import InputError
from ..sandbox.backends.recipe import DEFAULT_TAG, FIRST_TAG


@dataclass(frozen=True)
class Language:
    """How to build and run tests in one programming language.

    `harness(program, tests, proof)` is the text of `file`, which `build` compiles.

    Started with a test's number, it runs that test and then prints `proof`. `equal` is a test of `{call}` against
    `{expected}`, and `stub` a function's body that prints `{mark}`. `keyword` opens a function. `system_packages` are
    Debian's.
    """

    name: str
    file: str
    harness: Callable[[str, Sequence[str], str], str]
    keyword: str
    equal: str
    stub: str
    build: tuple[str, ...] = ()
    start: tuple[str, ...] = ()
    system_packages: tuple[str, ...] = ()

    @property
    def image(self) -> str:
        return f"{FIRST_TAG}-{self.name}" if self.system_packages else DEFAULT_TAG


def _python(program: str, tests: Sequence[str], proof: str) -> str:
    call = f"run({program!r}, {list(tests)!r}[int(sys.argv[1])], {proof!r})"
    return f"import sys\nfrom freeact_guest.services.python_tests import run\n{call}\n"


def _rust(program: str, tests: Sequence[str], proof: str) -> str:
    """A test is statements, or a `main` of its own. A closure keeps its `return` from leaving ours."""
    main = re.compile(r"\bfn main\s*\(")
    arms = [f"{n} => (|| {{ {test}\n{'main()' * bool(main.search(test))}; }})(),\n" for n, test in enumerate(tests)]
    choice = f"match std::env::args().nth(1).unwrap().parse::<usize>().unwrap() {{\n{''.join(arms)}_ => panic!() }}"
    return f'{main.sub("fn own_main(", program)}\n\nfn main() {{\n{choice}\nprintln!("{proof}");\n}}\n'


def _javascript(program: str, tests: Sequence[str], proof: str) -> str:
    return f"""
const source = {json.dumps(program)} + "\\n;{{" + {json.dumps(list(tests))}[process.argv[2]] + "\\n}}; return 'end'";
const write = require("fs").writeSync;
globalThis.assert = require("assert");
try {{
  if (new Function("require", "module", source)(require, {{}}) === "end") write(1, "{proof}");
}} catch (error) {{
  write(1, String(error));
}}
"""


# fmt: off
LANGUAGES = {language.name: language for language in (
    Language("python", "main.py", _python, "def", "assert {call} == {expected}", ':\n    print("{mark}")'),
    Language(
        "rust", "main.rs", _rust, "fn", "assert_eq!({call}, {expected});", ' {{ println!("{mark}"); todo!() }}',
        # Linking the standard library statically would take half of the build's time.
        build=("rustc", "--edition", "2021", "--allow", "warnings", "-C", "prefer-dynamic", "-C", "rpath", "main.rs"),
        start=("./main",), system_packages=("rustc",),
    ),
    Language(
        "javascript", "main.js", _javascript, "function", "assert.deepStrictEqual({call}, {expected});",
        ' {{ console.log("{mark}") }}', start=("node", "main.js"), system_packages=("nodejs",),
    ),
)}
# fmt: on
_SHORT = {"py": "python", "rs": "rust", "js": "javascript"}


def language_named(name: str | Language) -> Language:
    if isinstance(name, Language):
        return name
    if language := LANGUAGES.get(_SHORT.get(name, str(name).lower())):
        return language
    raise InputError(f"There is no language {name!r}. Choose {', '.join(LANGUAGES)}.")
