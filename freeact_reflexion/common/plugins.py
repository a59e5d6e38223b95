"""Loads a part of the user's own, named as `package.module:name`."""

import importlib
from typing import Any

from ..errors import InputError
from . import lazy_sdks
from .text import one_line


def load_plugin(given: str, noun: str, *arguments: Any, call: bool = True) -> Any:
    module, _, name = given.partition(":")
    lazy_sdks.uninstall()
    try:
        found = getattr(importlib.import_module(module), name)
        return found(*arguments) if call else found
    except Exception as error:
        raise InputError(f"Cannot load the {noun} {given}: {type(error).__name__}: {one_line(str(error))}") from error
