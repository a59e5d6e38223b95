"""Names the folders that an installer or a tool fills, which checkpoints do not store.

A dependency folder is not looked into, but for the files of test runners in a virtual environment: a check has to
notice a change to those. A cache is watched, so that what its tool wrote during an attempt can be removed.
"""

import re

RUNNER_MODULES = (
    "pytest", "_pytest", "pluggy", "iniconfig", "nose2", "coverage", "tox", "nox", "ruff", "mypy", "flake8",
)  # fmt: skip
CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"})
NOT_STORED = "checkpoints do not store installed packages and caches"

_RUNNERS = "|".join(RUNNER_MODULES)
_PYTHON = r"python[\d.]+t?"
_FOLDER = re.compile(
    rf"(?:^|/)(?:(?P<plain>node_modules|\.cache)|(?P<one>\.venv[\d.]*)|(?P<several>\.tox|\.nox)"
    rf"|(?P<packages>lib(?:64)?/{_PYTHON}/site-packages))(?=/|\Z)"
)
_TOOLS_OWN = re.compile(
    r"(?:^|/)(?:__pycache__/[^/]+\.pyc[\d.]*"
    r"|\.(?:pytest|mypy|ruff)_cache/(?:\.gitignore|CACHEDIR\.TAG|README\.md|missing_stubs|(?:v|\d[\d.]*)/.+))\Z"
)
_PACKAGE = (
    rf"(?:{_RUNNERS}|sitecustomize|usercustomize)(?:[./].*|-[^/]*\.dist-info(?:/.*)?)?"
    r"|[^/]*\.pth|__editable__[^/]*|_virtualenv\.py"
)
_ENVIRONMENT = (
    rf"pyvenv\.cfg|bin(?:/(?:{_RUNNERS}|python[^/]*))?"
    rf"|lib(?:64)?(?:/{_PYTHON}(?:/site-packages(?:/(?:{_PACKAGE}))?)?)?"
)
_WATCHED = {
    "plain": re.compile(""),
    "one": re.compile(_ENVIRONMENT, re.DOTALL),
    "several": re.compile(rf"[^/]+(?:/(?:{_ENVIRONMENT}))?", re.DOTALL),
    "packages": re.compile(_PACKAGE, re.DOTALL),
}


def dependency_folder(path: str) -> str:
    """The outermost one that is or holds `path`, if any does."""
    match = _FOLDER.search(path)
    return path[: match.end()] if match else ""


def environment_of(folder: str) -> str:
    """What is made together with a dependency folder: for `site-packages`, its virtual environment."""
    return "/".join(folder.split("/")[:-3]) or folder if folder.endswith("site-packages") else folder


def is_watched(path: str) -> bool:
    match = _FOLDER.search(path)
    if not match or match.end() == len(path):
        return True
    return bool(_WATCHED[str(match.lastgroup)].fullmatch(path, match.end() + 1))


def is_cached(path: str) -> bool:
    return not CACHES.isdisjoint(path.split("/")[:-1])


def is_disposable(path: str) -> bool:
    """Whether it is a file of a cache that its tool makes again. Someone may have put others there."""
    return bool(_TOOLS_OWN.search(path))
