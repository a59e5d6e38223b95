"""Whatever the source imports is declared in pyproject.toml, and not left to another package to bring."""

import ast
import sys
from functools import cache
from importlib import metadata

import pytest
from packaging.utils import canonicalize_name
from support import ROOT

# Only these files may import an extra's packages, since the base install lacks them.
EXTRA_OF = {
    "freeact_reflexion/evaluation/alfworld.py": "alfworld",
    "freeact_reflexion/memory/minilm.py": "recall",
    "freeact_reflexion/models/local/embedded.py": "local",
    "freeact_reflexion/models/local/weights.py": "local",
    "freeact_reflexion/models/local/worker.py": "local",
    "freeact_reflexion/models/wire/anthropic_clients.py": "bedrock",
    "freeact_reflexion/sandbox/guest/runtime/plotly_figures.py": "data",
    "freeact_reflexion/sandbox/value_format/pandas_values.py": "data",
    "freeact_reflexion/storage/hub_files.py": "local",
    "freeact_reflexion/storage/runs.py": "cluster",
    "freeact_reflexion/telemetry/collector.py": "otel",
    "freeact_reflexion/telemetry/hook.py": "otel",
}
OURS = {"freeact_reflexion", "freeact_guest", *(path.stem for path in ROOT.glob("skills/*/scripts/*.py"))}
# Several distributions share the package `google`.
NAMESPACED = {"google.genai": "google-genai", "google.auth": "google-auth", "google.oauth2": "google-auth"}

_installed = cache(metadata.packages_distributions)


def imported_modules(source):
    """At any depth, and by `import_module` with a literal name too."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module, names, level=0):
                yield from (f"{module}.{alias.name}" for alias in names)
            case ast.Call(
                ast.Attribute(attr="import_module") | ast.Name("import_module" | "__import__"),
                [ast.Constant(str(name)), *_],
            ) if not name.startswith("."):
                yield name


def undeclared(source, requirements):
    names = {canonicalize_name(requirement.name) for requirement in requirements}
    lacking = set()
    for module in imported_modules(source):
        top, start = module.partition(".")[0], ".".join(module.split(".")[:2])
        providers = [NAMESPACED.get(start, start)] if top == "google" else _installed().get(top, [top])
        if top not in {*sys.stdlib_module_names, *OURS} and names.isdisjoint(map(canonicalize_name, providers)):
            lacking.add(providers[0])
    return lacking


def test_every_import_is_declared(declared):
    paths = [*ROOT.glob("freeact_reflexion/**/*.py"), *ROOT.glob("skills/**/*.py")]
    found = {}
    for name in (path.relative_to(ROOT).as_posix() for path in paths):
        allowed = declared[None] + (declared[EXTRA_OF[name]] if name in EXTRA_OF else [])
        found[name] = undeclared((ROOT / name).read_bytes(), allowed)
    assert len(found) > 100
    assert {name: lacking for name, lacking in found.items() if lacking} == {}


@pytest.mark.parametrize(
    ("source", "lacking"),
    [
        ("import os, yaml, PIL.Image\nfrom . import attr\nfrom google import genai", set()),
        ("def late():\n    from attr import define", {"attrs"}),
        ("importlib.import_module('six.moves')", {"six"}),
        ("from google import protobuf", {"google.protobuf"}),
        ("import hypothesis, never_installed", {"hypothesis", "never_installed"}),
    ],
)
def test_the_scan_finds_what_only_another_package_or_an_extra_brings(declared, source, lacking):
    assert undeclared(source, declared[None]) == lacking
