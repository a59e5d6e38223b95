"""Writes a session in the format that a file's extension names."""

import re
from pathlib import Path

from ...errors import InputError
from ...skills.library import Library
from ...skills.skill import script_of
from ...storage import trust
from ...storage.workspace import Workspace, write_whole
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
    _write(target, text)


def export_report(workspace: Workspace, id: str, name: str | None) -> list[str]:
    """Write the page for a colleague, whose title is the file's name. Return what to tell the user."""
    from .report.page import build_report  # It brings an HTML parser and a highlighter.

    target = Path(name or f"report-{id}.html").expanduser()
    if target.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is an HTML page, so {target.name} has to end in .html.")
    title = re.sub(r"_|(?<!\d)-|-(?!\d)", " ", target.stem) if name else "Report"
    report = build_report(workspace, SessionLog(workspace, id), title[:1].upper() + title[1:])
    _write(target, report.html)
    return [f"Wrote {target}.", *report.notes]


def _write(target: Path, text: str) -> None:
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
