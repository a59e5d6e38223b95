"""Installs the packages that skills declare, in the sandbox and only with the user's consent."""

from argparse import Namespace
from collections.abc import Iterable

from ...common.text import one_line
from ...errors import InputError
from ...sandbox import jobs
from ...sandbox.protocol import Sandbox
from ...skills.library import Library
from ...skills.requirements import declared_by, with_skills_used
from ...skills.skill import Skill
from ..terminal.yes_or_no import agrees, can_ask, tell


async def provide_packages(arguments: Namespace, sandbox: Sandbox, library: Library, skill: Skill) -> bool:
    """Offer to install what the skill lacks, and return whether it now has all that can be installed.

    Without consent the user is told, and the caller may go on: the skill may not need them for this call.
    """
    skills = with_skills_used(skill, library.skills())
    for each in skills:
        _tell_refused(each)
    wanted = list(dict.fromkeys(text for each in skills for text in declared_by(each).requirements))
    missing = await jobs.missing_packages(sandbox, wanted) if wanted else []
    if not missing:
        return True
    names = ", ".join(missing)
    if not (arguments.install_packages or (can_ask() and _agrees(skill, names))):
        _tell_not_installed(skill, missing)
        return False
    tell(f"Installing {names} for {skill.name}, in the sandbox of {sandbox.spec.workdir}.")
    if complaint := await jobs.install_packages(sandbox, missing):
        offline = "" if sandbox.spec.network else " The network is off."
        raise InputError(f"Could not install {names} for {skill.name}: {one_line(complaint, 400)}{offline}")
    await sandbox.reset()  # The kernel may have imported an older version.
    return True


def tell_declared(skill: Skill) -> None:
    """Say what the skill asks for, where there is no sandbox to look into."""
    _tell_refused(skill)
    if requirements := declared_by(skill).requirements:
        _tell_not_installed(skill, requirements)


def _tell_refused(skill: Skill) -> None:
    for entry in declared_by(skill).refused:
        tell(f"{skill.name} declares {entry!r}, which is not a package's name and version, and is never installed.")


def _tell_not_installed(skill: Skill, requirements: Iterable[str]) -> None:
    tell(f"{skill.name} needs {', '.join(requirements)}. Nothing was installed; --install-packages allows that.")


def _agrees(skill: Skill, names: str) -> bool:
    tell(f"{skill.name} needs packages that the sandbox lacks: {names}")
    return agrees("Install them there?")
