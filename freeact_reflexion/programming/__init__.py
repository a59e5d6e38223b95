"""Reflexion agents that write a function against their own tests."""

from .agents import PythonReflexionAgent, ReflexionAgent, RustReflexionAgent
from .datasets import HumanEvalDataset, LeetcodeHardDataset, MBPPDataset
from .languages import Language
from .testing import PythonTestingEnv, RustTestingEnv, TestingEnv
from .visible_tests import InternalTestingEnv

__all__ = [
    "HumanEvalDataset",
    "InternalTestingEnv",
    "Language",
    "LeetcodeHardDataset",
    "MBPPDataset",
    "PythonReflexionAgent",
    "PythonTestingEnv",
    "ReflexionAgent",
    "RustReflexionAgent",
    "RustTestingEnv",
    "TestingEnv",
]
