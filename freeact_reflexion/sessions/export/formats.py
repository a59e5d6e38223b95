"""Writes a session in the format that a file's extension names."""

import re
from pathlib import Path

from ...errors import InputError
from ...skills.library import Library
from ...skills.skill import script_of
from ...storage import trust
from ...storage.workspace import write_whole
from ..log import SessionLog
from .pages import as_html, as_markdown
from .scripts import as_notebook, as_script
from .transcript import Transcript, read_transcript


def export_session(library: Library, id: str, target: Path) -> None:
    kind = target.suffix.lower()
    if kind not in (".ipynb", ".py", ".md", ".html", ".htm"):
        raise InputError(f"Cannot tell a format from {target.name}. End it in .ipynb, .py, .md or .html.")
    workspace = library.workspace
    transcript = read_transcript(SessionLog(workspace, id), workspace.outputs)
    if kind in (".ipynb", ".py"):
        text = (as_script if kind == ".py" else as_notebook)(transcript, _import_paths(library, transcript))
    else:
        text = (as_markdown if kind == ".md" else as_html)(transcript)
    try:
        write_whole(trust.resolve(target.parent) / target.name, text)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.") from error


def _import_paths(library: Library, transcript: Transcript) -> list[str]:
    """The folders of the skills that the actions name, and of the skills that they import."""
    skills = {name: skill for name, skill in library.skills().items() if skill.kind == "module"}
    used = [name for name in dict.fromkeys(re.findall(r"\w+", transcript.code)) if name in skills]
    for name in used:
        words = set(library.source(skills[name]).split())
        used += [other for other in skills if other in words and other not in used]
    scripts = (script_of(Path(skills[name].path)) for name in used)
    return list(dict.fromkeys(str(script.parents[script.name == "__init__.py"]) for script in scripts))
