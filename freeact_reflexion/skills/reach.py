"""What a skill's call may run: its own code, and that of the skills which it names."""

import re
from pathlib import Path

from ..common.names import imported_modules
from ..common.syntax import parse
from .library import Library
from .skill import BrokenSkillError, Skill, calls_model, read_source, script_of


def reached_from(library: Library, skill: Skill) -> dict[str, list[str]]:
    """The sources of the skill, and of those that its code names, at any depth."""
    skills, names, sources = library.skills(), [skill.name], {}
    for name in names:
        script = script_of(Path(skills[name].path))
        files = script.parent.rglob("*.py") if script.name == "__init__.py" else filter(Path.is_file, [script])
        sources[name] = list(map(_source_or_nothing, files))
        words = {word for source in sources[name] for word in re.findall(r"\w+", source)}
        names += sorted(word for word in words - set(names) if word in skills and skills[word].kind == "module")
    return sources


def needs_model(library: Library, skill: Skill) -> bool:
    """Whether it calls a model, itself or through a skill that it imports."""
    sources = reached_from(library, skill)
    trees = {name: list(filter(None, map(parse, texts))) for name, texts in sources.items()}
    imported = [skill.name]
    for name in imported:
        imported += sorted(trees.keys() & set(imported_modules(*trees[name])) - set(imported))
    return any(calls_model(tree) for name in imported for tree in trees[name])


def _source_or_nothing(file: Path) -> str:
    """A package may hold a file that it never imports, or one too large for us to read."""
    try:
        return read_source(file)
    except BrokenSkillError:
        return ""
