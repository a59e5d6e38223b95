"""Asks, before the native sandbox starts, about private files that it could not hide."""

from argparse import Namespace

from ..common.text import some_of
from ..errors import InputError
from ..sandbox import exposure
from ..sandbox.private_paths import private_paths
from ..sandbox.spec import Mount
from ..skills.library import skill_folders
from ..storage.workspace import Workspace, working_folder
from .folders import Ask

_QUESTION = """\
Without Docker, the sandbox cannot hide what lies in the folders that it works on:
  {paths}
The model's code could read and change that, and could send a key away over the network.
To avoid it, start Docker, or move it out of the folder. Keys can be environment variables instead.
Go on all the same? You will not be asked again."""


async def ask_about_private_files(arguments: Namespace, ask: Ask) -> None:
    """A yes is recorded, and holds for every later command that meets the same paths."""
    if arguments.expose_private or arguments.sandbox in ("docker", "none") or not arguments.workdir:
        return
    workspace = Workspace.at(arguments.workspace_path)
    grants = [Mount(working_folder(arguments.workdir)), *map(Mount.parse, arguments.mount)]
    hidden = exposure.host_settings(workspace, skill_folders(workspace, arguments.skills_dir), arguments.mcp_config)
    exposed = exposure.exposed_paths(private_paths(grants, workspace, hidden), grants, workspace)
    new = [path for path in exposed if not exposure.is_accepted(path)]
    if not new or not await will_be_native(arguments):
        return
    if not ask(_QUESTION.format(paths=some_of(list(map(str, new)), 10))):
        raise InputError("Nothing was started.")
    for path in new:
        exposure.accept(path)


async def will_be_native(arguments: Namespace) -> bool:
    from ..sandbox.backends.choosing import would_be_native

    return await would_be_native(arguments.sandbox, bool(arguments.python), bool(arguments.setup))
