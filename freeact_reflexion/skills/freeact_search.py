"""What user and model are told when a search module of freeact's own `freeact_skills` package cannot work."""

from itertools import accumulate

from ..sandbox import jobs
from ..sandbox.protocol import Sandbox
from ..sandbox.spec import SandboxSpec

_GOOGLE_KEYS = ("GOOGLE_API_KEY", "GEMINI_API_KEY")
# Each module, with the variables that it takes its key from.
SEARCH_MODULES = {
    "freeact_skills.search.google.api": _GOOGLE_KEYS,
    "freeact_skills.search.google.stream.api": _GOOGLE_KEYS,
    "freeact_skills.search.perplexity.api": ("PERPLEXITY_API_KEY",),
}


async def is_absent(sandbox: Sandbox, name: str) -> bool:
    """Whether this is one of the search modules, and the sandbox lacks it."""
    if name not in SEARCH_MODULES:
        return False
    for module in accumulate(name.split("."), "{}.{}".format):  # Looking for a module fails if its package is missing.
        if not await jobs.is_importable(sandbox, module):
            return True
    return False


def explanations(name: str, absent: bool, spec: SandboxSpec) -> tuple[str, str] | None:
    """For the user, and for the model. None if the module can work, or is not one of the search modules."""
    if name not in SEARCH_MODULES:
        return None
    key = SEARCH_MODULES[name][0]
    if absent:
        problem, remedy = f"{name} is not installed in the sandbox.", ""
    elif not any(spec.env.get(variable) for variable in SEARCH_MODULES[name]):
        problem = f"{name} lacks its key, since {key} is not passed to the sandbox."
        remedy = f' To give code that key all the same, pass --env {key} or env=["{key}"].'
    else:
        return None
    if not spec.network:
        told = f"{problem} The bundled `web_search` cannot replace it while the network is off."
        return told, told
    return (
        f"{problem} The model is told to use the bundled `web_search`, which needs {_GOOGLE_KEYS[0]} "
        f"on the host and keeps it there.{remedy}",
        f"{problem} Search with `from web_search import web_search` instead.",
    )
