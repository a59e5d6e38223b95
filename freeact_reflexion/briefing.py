"""What the acting model is told before it starts."""

from .models.base import ModelInfo
from .prompts import prompt
from .sandbox.executor import Executor
from .text import fenced, paragraphs


def system_prompt(info: ModelInfo, executor: Executor, skill_sources: str, extension: str) -> str:
    """It holds nothing that changes with the task, so a provider's cache of it lasts."""
    spec = executor.spec
    mounts = [executor.backend.guest_path(m.path) + " (read-only)" * m.read_only for m in spec.mounts]
    stubs = "\n\n".join(tool.stub() for tool in spec.tools if tool.listed == "prompt")
    parts = [
        prompt("system", how_to_act=prompt(f"act_{info.actions}")),
        prompt("find_skills") if spec.skills else "",
        "" if spec.network else "There is no network.",
        f"More of the user's files are at: {', '.join(mounts)}." if mounts else "",
        f"These environment variables are set: {', '.join(spec.env)}." if spec.env else "",
        stubs and f"These functions are already defined in the kernel:\n{fenced(stubs)}",
        skill_sources and f"You can import these modules:\n{skill_sources}",
        extension,
    ]
    return paragraphs(*parts)
