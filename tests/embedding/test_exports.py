"""A program can annotate its own code with what it imports from the top level."""

import ast
import inspect
import runpy
import typing

from support import ROOT

import freeact_reflexion
from freeact_reflexion import events

REFERENCE = runpy.run_path(str(ROOT / "docs/reference/generate.py"))
# A program gets these from us, and may name them in annotations. What is inside them is not public.
OPAQUE = ("Check", "Sandbox")


def is_ours(value):
    return getattr(value, "__module__", "").startswith("freeact_reflexion")


def public_annotations(name, value):
    """Each annotation of a function, or of a class's constructor, fields and public members, with its place."""
    functions = [value]
    if inspect.isclass(value) and name not in OPAQUE:
        is_made = name not in REFERENCE["NOT_MADE_BY_USERS"]
        members = REFERENCE["members"](value)
        found = [getattr(value, member, None) for member in [*members, *["__init__"] * is_made]]
        functions = [getattr(member, "fget", member) for member in found]
        for base in filter(is_ours, value.__mro__):
            for field, annotation in vars(base).get("__annotations__", {}).items():
                if field[0] != "_" and (is_made or field in members):
                    yield f"{name}.{field}", annotation
    for function in filter(inspect.isfunction, functions):
        for parameter, annotation in function.__annotations__.items():
            if parameter[0] != "_":
                yield f"{name}.{function.__name__}({parameter})", annotation


def classes_in(annotation):
    if isinstance(annotation, list):
        parts = annotation
    elif typing.get_origin(annotation):
        parts = [typing.get_origin(annotation), *typing.get_args(annotation)]
    else:
        return [annotation] if inspect.isclass(annotation) and is_ours(annotation) else []
    return [kind for part in parts for kind in classes_in(part)]


def test_every_class_that_a_public_signature_names_is_exported():
    exported = {name: getattr(freeact_reflexion, name) for name in freeact_reflexion.__all__}
    kinds_of_event = {kind.__name__: kind for kind in events.Event.__subclasses__() if is_ours(kind)}
    named = {
        kind: place
        for name, value in (exported | kinds_of_event).items()
        for place, annotation in public_annotations(name, value)
        for kind in classes_in(annotation)
    }
    assert events.ExecutionResult in named
    assert events.Frame in named
    missing = {kind.__name__: place for kind, place in named.items() if exported.get(kind.__name__) is not kind}
    assert missing == {}


def test_type_checkers_see_the_same_names():
    imports = ast.walk(ast.parse(inspect.getsource(freeact_reflexion)))
    seen = {alias.asname for node in imports if isinstance(node, ast.ImportFrom) for alias in node.names}
    assert seen == set(freeact_reflexion.__all__)
