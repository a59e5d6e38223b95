"""A code agent that does not make the same mistake twice, and can take back what it did.

Names are imported on first use, so importing the package costs nothing and loads no SDK.
"""

# `python -m` runs this file with the current folder first on the import path, so it imports nothing.
TYPE_CHECKING = False

if TYPE_CHECKING:
    from .agent import CodeActAgent as CodeActAgent
    from .common.decisions import Decision as Decision
    from .common.decisions import Proposal as Proposal
    from .common.notes import Note as Note
    from .core.context import RunContext as RunContext
    from .core.hooks import Hooks as Hooks
    from .core.hooks import Withdrawal as Withdrawal
    from .core.operations import Operation as Operation
    from .core.prompt import Prompt as Prompt
    from .core.results import AttemptResult as AttemptResult
    from .core.stream import Turn as Turn
    from .environment import execution_environment as execution_environment
    from .errors import ContextOverflowError as ContextOverflowError
    from .errors import FreeactError as FreeactError
    from .errors import InputError as InputError
    from .errors import ModelError as ModelError
    from .errors import SandboxError as SandboxError
    from .errors import TransientModelError as TransientModelError
    from .events import ApprovalRequested as ApprovalRequested
    from .events import Event as Event
    from .events import ExecutionResult as ExecutionResult
    from .events import Failure as Failure
    from .events import Finding as Finding
    from .events import Frame as Frame
    from .events import Lesson as Lesson
    from .events import Remark as Remark
    from .events import Response as Response
    from .events import Restored as Restored
    from .events import Step as Step
    from .events import ToolCalled as ToolCalled
    from .events import Usage as Usage
    from .events import Verdict as Verdict
    from .executor import Environment as Environment
    from .executor import Executor as Executor
    from .memory.protocol import Episode as Episode
    from .memory.store import Memory as Memory
    from .models.base import Action as Action
    from .models.base import Completion as Completion
    from .models.base import Image as Image
    from .models.base import Message as Message
    from .models.base import Model as Model
    from .models.base import ModelInfo as ModelInfo
    from .models.base import Native as Native
    from .models.base import Price as Price
    from .models.base import Request as Request
    from .models.catalog import load_model as load_model
    from .models.local.model import LocalModel as LocalModel
    from .models.model_client import Reply as Reply
    from .models.model_options import ModelOptions as ModelOptions
    from .models.remote import Claude as Claude
    from .models.remote import DeepSeekR1 as DeepSeekR1
    from .models.remote import DeepSeekV3 as DeepSeekV3
    from .models.remote import Gemini as Gemini
    from .models.remote import OpenAI as OpenAI
    from .models.remote import QwenCoder as QwenCoder
    from .models.remote import RemoteModel as RemoteModel
    from .models.scripted import ScriptedModel as ScriptedModel
    from .run_options import RunOptions as RunOptions
    from .sandbox.pool import SandboxPool as SandboxPool
    from .sandbox.pool import sandbox_pool as sandbox_pool
    from .sandbox.protocol import Sandbox as Sandbox
    from .sandbox.spec import SandboxLimits as SandboxLimits
    from .verification.attempt import Attempt as Attempt
    from .verification.judge import Judge as Judge
    from .verification.strategies import ResetStrategy as ResetStrategy
    from .verification.strategies import TestGate as TestGate
    from .verification.verifiers import Check as Check

_NAMES = {
    "agent": "CodeActAgent",
    "common.decisions": "Decision Proposal",
    "common.notes": "Note",
    "core.context": "RunContext",
    "core.hooks": "Hooks Withdrawal",
    "core.operations": "Operation",
    "core.prompt": "Prompt",
    "core.results": "AttemptResult",
    "core.stream": "Turn",
    "environment": "execution_environment",
    "errors": "ContextOverflowError FreeactError InputError ModelError SandboxError TransientModelError",
    "events": "ApprovalRequested Event ExecutionResult Failure Finding Frame Lesson Remark Response Restored Step "
    "ToolCalled Usage Verdict",
    "executor": "Environment Executor",
    "memory.protocol": "Episode",
    "memory.store": "Memory",
    "models.base": "Action Completion Image Message Model ModelInfo Native Price Request",
    "models.catalog": "load_model",
    "models.local.model": "LocalModel",
    "models.model_client": "Reply",
    "models.model_options": "ModelOptions",
    "models.remote": "Claude DeepSeekR1 DeepSeekV3 Gemini OpenAI QwenCoder RemoteModel",
    "models.scripted": "ScriptedModel",
    "run_options": "RunOptions",
    "sandbox.pool": "SandboxPool sandbox_pool",
    "sandbox.protocol": "Sandbox",
    "sandbox.spec": "SandboxLimits",
    "verification.attempt": "Attempt",
    "verification.judge": "Judge",
    "verification.strategies": "ResetStrategy TestGate",
    "verification.verifiers": "Check",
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
