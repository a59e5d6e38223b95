"""x"""

import contextlib
from collections.abc import Awaitable, Callable

from ..core.hooks import Hooks

ConfirmCost = Callable[[str], Awaitable[bool]] | None


class ModelFunctionsHook(Hooks):
    def __init__(self, names): ...


class Delegation:
    def __init__(self, *a): ...


class ModelFunctions:
    def __init__(self, *a):
        self.tools = {}

    def serving(self, d):
        return contextlib.nullcontext()
