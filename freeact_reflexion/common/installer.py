"""The command that adds an extra to this install, which depends on the tool that made it."""

import json
import shlex
import sys
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

NAME = "freeact-reflexion"


def how_to_add(extra: str | None) -> str:
    """The end of a sentence, such as "run `…`". With no extra, it installs the same again."""
    command, url = _tool_command(Path(sys.prefix)), _source_url()
    if url is None or (command is None and url.startswith("file:")):
        target = f"'.[{extra}]'" if extra else "."
        return f"run `pip install {target}` in the project's folder"
    # These tools replace the environment, so the extras that it has are named again.
    extras = sorted({*filter(None, [extra]), *(_installed_extras() if command else ())})
    requirement = f"{NAME}[{','.join(extras)}] @ {url}" if extras else f"{NAME} @ {url}"
    return f"run `{(command or 'pip install {}').format(shlex.quote(requirement))}`"


def _tool_command(environment: Path) -> str | None:
    """None for an ordinary environment, in which `pip` is the way."""
    if (environment / "pipx_metadata.json").exists():
        return "pipx install --force {}" if environment.parent.name == "venvs" else f"pipx run --spec {{}} {NAME}"
    if (environment / "uv-receipt.toml").exists():
        return "uv tool install --compile-bytecode {}"
    is_in_uvs_cache = environment.parent.name.startswith("archive-v")
    return "uvx {}" if is_in_uvs_cache else None


def _source_url() -> str | None:
    """Where the package was installed from. The name alone would be looked up in an index, which does not have it."""
    try:
        origin = json.loads(metadata.distribution(NAME).read_text("direct_url.json") or "")
    except (metadata.PackageNotFoundError, ValueError):
        return None
    if not (repository := origin.get("vcs_info")):
        return str(origin["url"])
    revision = repository.get("requested_revision")
    return f"{repository['vcs']}+{origin['url']}" + (f"@{revision}" if revision else "")


def _installed_extras() -> set[str]:
    package = metadata.distribution(NAME)
    extras = set(package.metadata.get_all("Provides-Extra") or ())
    for requirement in map(Requirement, package.requires or ()):
        marker = requirement.marker
        if marker and not marker.evaluate({"extra": ""}) and not any(metadata.distributions(name=requirement.name)):
            extras -= {extra for extra in extras if marker.evaluate({"extra": extra})}
    return extras
