"""What is known of test runners: their modules, the files that steer them, and how they report."""

import configparser
import json
import re
import tomllib
from fnmatch import fnmatchcase
from typing import Any

# What else the runners and the standard library import if it is there.
RUNNER_IMPORTS = ("py", "org", "packaging", "pygments", "colorama", "exceptiongroup", "tomli")

# A check may start Python or pytest through any script, so these always count.
_ALWAYS = (
    "conftest.py",
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "sitecustomize.*",
    "usercustomize.*",
)
_JAVASCRIPT = (".npmrc", "jest.config.*", "vitest.config.*", ".mocharc*")
_BY_PROGRAM = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile"),
    "tox": ("tox.ini", "tox.toml"),
    "nox": ("noxfile.py",),
    "nose2": ("unittest.cfg", "nose2.cfg"),
    "coverage": (".coveragerc",),
    "ruff": ("ruff.toml", ".ruff.toml"),
    "mypy": ("mypy.ini", ".mypy.ini"),
    "flake8": (".flake8",),
    "pylint": ("pylintrc", ".pylintrc"),
    **dict.fromkeys(("npm", "npx", "yarn", "pnpm", "jest", "vitest", "mocha"), _JAVASCRIPT),
}
# These hold the settings of many tools, and only a runner's own table counts.
_SHARED_FILES = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json", "entry_points.txt")
_CHECK_SCRIPT = re.compile(r"(checks?|tests?|run[_-]?tests?|verify)(\.\w+)?")
_TEST_FILE = re.compile(r"test.*\.py|.*_test\.py")

_PLAIN_RUN = re.compile(r"(?:\w+=\S* +)*(?:\S*python[\d.]* +(?:-\w +)*-m +|\S*/)?(unittest|pytest)(?: [^|&;<>`\n]*)?")
_RUNS_NO_TESTS = {"-h", "--help", "--version", "--co", "--collect-only", "--fixtures", "--markers"}


def words_of(command: str) -> set[str]:
    """The programs, modules and paths that a command mentions."""
    return {word.removeprefix("./").rstrip("/") for word in re.findall(r"[\w./@+-]+", command)}


def programs_of(command: str) -> set[str]:
    return {word.rpartition("/")[2] for word in words_of(command) if not word.startswith("-")} - {"", ".", ".."}


def bare_words_of(command: str) -> set[str]:
    """Those that the shell or `python -m` would look up."""
    return {word for word in re.findall(r"[\w./@+-]+", command) if re.fullmatch(r"\w[\w.-]*", word)}


def is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.fullmatch(path.rpartition("/")[2]))


def always_steers(path: str, command: str) -> bool:
    """Whether any change to this file can change what the command runs or reports."""
    folder, _, name = path.rpartition("/")
    patterns = [*_ALWAYS, *(pattern for program in programs_of(command) for pattern in _BY_PROGRAM.get(program, ()))]
    is_start_up_hook = folder.rpartition("/")[2] in ("sitecustomize", "usercustomize")
    is_the_script = path in words_of(command) and bool(_CHECK_SCRIPT.fullmatch(name))
    return is_start_up_hook or is_the_script or any(fnmatchcase(name, pattern) for pattern in patterns)


def is_shared_file(path: str) -> bool:
    return path.rpartition("/")[2] in _SHARED_FILES


def may_steer(path: str) -> bool:
    """Whether that depends on what the file says, which `runner_settings` then reads."""
    return is_shared_file(path) or path.endswith(".pth")


def runner_settings(path: str, text: str, command: str) -> object:
    """The part of a file that steers the command, or nothing. A file that cannot be parsed counts whole."""
    name, programs = path.rpartition("/")[2], programs_of(command)
    tools = {"pytest", "pytest11"} | (programs & {*_BY_PROGRAM, "poe", "hatch", "pdm"})
    try:
        if name.endswith(".pth"):
            return "" if "\0" in text else text  # PyTorch saves weights under the same ending.
        if name == "pyproject.toml":
            return _only(tomllib.loads(text).get("tool", {}), tools) or ""
        if name == "package.json":
            uses_it = any(_BY_PROGRAM.get(program) is _JAVASCRIPT for program in programs)
            return (uses_it and _only(json.loads(text or "{}"), {"scripts", "jest", "mocha"})) or ""
        parser = configparser.RawConfigParser()
        parser.read_string(text)
        return {title: dict(parser[title]) for title in parser.sections() if tools & set(title.split(":"))} or ""
    except (ValueError, AttributeError, RecursionError, configparser.Error):
        return text


def proves_nothing(command: str, output: str) -> bool:
    """Whether a plain run of unittest or pytest that exited with 0 failed to report its tests as passed."""
    match = _PLAIN_RUN.fullmatch(command.strip())
    if not match or _RUNS_NO_TESTS & words_of(command):
        return False
    if match[1] == "unittest":
        ran = re.findall(r"^Ran (\d{1,9}) tests? in ", output, re.MULTILINE)
        skipped = re.findall(r"^OK \(skipped=(\d{1,9})", output, re.MULTILINE)
        # A class that is skipped as a whole counts as skipped, but not as run. So the marks count too.
        has_a_pass = re.search(r"^[.sx]*\.[.sx]*$|\.\.\. ok$", output, re.MULTILINE)
        return not ran or not (has_a_pass or int(ran[-1]) > int(skipped[-1] if skipped else 0))
    if re.search(r"^=* ?\d+ failed.* in [\d.]+s[^\n]*\s*\Z", output, re.MULTILINE):
        return True
    return not re.search(r"\d passed|^(\S+ )?[.sxX]*\.[.sxX]* *(\[ *\d+%\])?$|^ok \d", output, re.MULTILINE)


def _only(table: dict[str, Any], keys: set[str]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if key in keys}
