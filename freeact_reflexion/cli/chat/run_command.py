"""The `skills run` command for a skill that a chat has saved."""

import shlex
from pathlib import Path

from ...common.names import Function, defaults_of
from ...common.syntax import parse_module
from ...skills.skill import Skill, read_source, script_of
from ...storage import projects
from ...storage.workspace import Workspace


def run_command(skill: Skill, workspace: Workspace, workdir: Path) -> str:
    """For the current folder, with the parameters that need a value in capitals. It blocks."""
    words, here = ["freeact-reflexion", "skills", "run", skill.name, *_required_arguments(skill)], Path.cwd()
    if workdir != workspace.files:
        words += ["--workdir", _short(workdir)]
    if workspace.root not in (here / "workspace", projects.workspace_of(here)):
        words += ["--workspace-path", _short(workspace.root)]
    return shlex.join(words)


def _required_arguments(skill: Skill) -> list[str]:
    tree = parse_module(read_source(script_of(Path(skill.path))))
    function = {node.name: node for node in tree.body if isinstance(node, Function)}[skill.name]
    taken, optional = function.args, defaults_of(function)
    return [
        *(arg.arg.upper() for arg in (*taken.posonlyargs, *taken.args) if arg.arg not in optional),
        *(f"--{arg.arg}={arg.arg.upper()}" for arg in taken.kwonlyargs if arg.arg not in optional),
    ]


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
