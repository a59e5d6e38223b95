"""`skills confirm`: vouch for a skill, and profile the inputs of its stored cases."""

from argparse import Namespace

from ...errors import InputError, SandboxError
from ...skills import skill_files
from ...skills.drift.recording import cases_to_profile, profile_cases
from ...skills.drift.store import ProfileStore
from ...skills.library import Library, is_bundled
from ...skills.replays import Trial
from ...skills.skill import Skill
from ..terminal.printing import say
from ..terminal.yes_or_no import tell
from .skills import in_the_usual_folder, library_of, mark_skills_for_review, to_stderr


async def confirm(arguments: Namespace) -> None:
    library = library_of(arguments)
    mark_skills_for_review(library)  # Or a later look would take back what is confirmed here.
    skill, store = library.get(arguments.name), ProfileStore(library)
    library.record.judge(skill, right=True)
    if not is_bundled(skill.path):
        skill_files.mark_verified(skill)
    say(f"{skill.name} is verified.")
    try:
        problem = await _profile(arguments, library, skill)
    except (SandboxError, InputError, OSError) as error:
        problem = str(error)
    if problem:
        tell(f"No profile of its inputs was made: {problem}")
    if arguments.share_profile:
        if not store.of(skill).inputs:
            raise InputError(f"{skill.name} has no profile to share. One is made from a stored case that reads a file.")
        say(f"Its profile is in {store.share(skill)}. It holds column names, labels and the scale of numbers.")


async def _profile(arguments: Namespace, library: Library, skill: Skill) -> str:
    """Return why the skill has no profile, if it should have one. No sandbox starts unless there is work for it."""
    store = ProfileStore(library)
    store.drop_if_damaged(skill)
    if not cases_to_profile(store, skill):
        return ""
    from ...app.sandbox_choice import environment

    async with environment(in_the_usual_folder(arguments), to_stderr()) as env, env.executor.trial() as sandbox:
        entries = await profile_cases(Trial(sandbox, library.workspace, env.workdir), store, skill)
    if made := {key: entry for key, entry in entries.items() if entry.inputs}:
        store.add_cases(skill, made)
        tell("Its inputs are profiled, and later ones will be compared with them.")
    return "" if store.of(skill).inputs else next((f"{entry.problem}." for entry in entries.values()), "")
