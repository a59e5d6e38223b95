"""A code agent that does not make the same mistake twice, and can take back what it did.

Names are imported on first use, so importing the package costs nothing and loads no SDK.
"""

# `python -m` runs this file with the current folder first on the import path, so it imports nothing.
TYPE_CHECKING = False

if TYPE_CHECKING:
    from .agent import CodeActAgent as CodeActAgent
    from .common.approval import Decision as Decision
    from .common.approval import Proposal as Proposal
    from .environment import Environment as Environment
    from .environment import execution_environment as execution_environment
    from .errors import ContextOverflowError as ContextOverflowError
    from .errors import FreeactError as FreeactError
    from .errors import InputError as InputError
    from .errors import ModelError as ModelError
    from .errors import SandboxError as SandboxError
    from .errors import TransientModelError as TransientModelError
    from .events import Response as Response
    from .events import Verdict as Verdict
    from .models.base import Action as Action
    from .models.base import Completion as Completion
    from .models.base import Image as Image
    from .models.base import Message as Message
    from .models.base import Model as Model
    from .models.base import ModelInfo as ModelInfo
    from .models.base import Price as Price
    from .models.base import Request as Request
    from .models.catalog import load_model as load_model
    from .models.local import LocalModel as LocalModel
    from .models.remote import Claude as Claude
    from .models.remote import DeepSeekR1 as DeepSeekR1
    from .models.remote import DeepSeekV3 as DeepSeekV3
    from .models.remote import Gemini as Gemini
    from .models.remote import OpenAI as OpenAI
    from .models.remote import QwenCoder as QwenCoder
    from .models.scripted import ScriptedModel as ScriptedModel
    from .reflection.memory import Memory as Memory
    from .retry.attempt import Attempt as Attempt
    from .retry.judging import Judge as Judge
    from .retry.strategies import ResetStrategy as ResetStrategy
    from .retry.strategies import TestGate as TestGate
    from .sandbox.executor import Executor as Executor
    from .sandbox.spec import SandboxLimits as SandboxLimits
    from .turns.turn import Turn as Turn

_NAMES = {
    "agent": "CodeActAgent",
    "common.approval": "Decision Proposal",
    "environment": "Environment execution_environment",
    "errors": "ContextOverflowError FreeactError InputError ModelError SandboxError TransientModelError",
    "events": "Response Verdict",
    "models.base": "Action Completion Image Message Model ModelInfo Price Request",
    "models.catalog": "load_model",
    "models.local": "LocalModel",
    "models.remote": "Claude DeepSeekR1 DeepSeekV3 Gemini OpenAI QwenCoder",
    "models.scripted": "ScriptedModel",
    "reflection.memory": "Memory",
    "retry.attempt": "Attempt",
    "retry.strategies": "ResetStrategy TestGate",
    "retry.judging": "Judge",
    "sandbox.executor": "Executor",
    "sandbox.spec": "SandboxLimits",
    "turns.turn": "Turn",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        import importlib

        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
