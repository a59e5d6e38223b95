"""All the skills that a sandbox can import, and the search over them. Its methods block."""

import difflib
import sys
import threading
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from ..common.text import decoded, one_line
from ..errors import InputError
from ..memory.listed_index import ListedIndex
from ..memory.retriever import Retriever
from ..memory.words import Views, loose_relevance, relevance
from ..sandbox.host_tools import HostTool
from ..sandbox.spec import SandboxSpec
from ..storage import trust
from ..storage.workspace import StrPath, Workspace
from .skill import Skill, module_name, read_file, read_source, script_of
from .skill_index import Index, views_of
from .track_record import TrackRecord, with_record

MIN_RELEVANCE = 0.25


def bundled_folder() -> Path:
    """Inside the package once it is installed from a wheel, and at the top of a checkout."""
    packaged = Path(__file__).with_name("bundled")
    return (packaged if packaged.is_dir() else Path(__file__).parents[2] / "skills").resolve()


def is_bundled(path: StrPath) -> bool:
    return Path(path).parent == bundled_folder()


def skill_folders(workspace: Workspace, others: Iterable[StrPath], saved: bool = True) -> tuple[Path, ...]:
    folders = [trust.resolve(Path(path)) for path in others]
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"The skills folder {folder} does not exist. Give --skills-dir an existing folder.")
    return tuple(dict.fromkeys([*([workspace.skills] if saved else []), *folders, bundled_folder()]))


class Library:
    """Of two skills with one name, that in the earlier folder counts. `saved` is the workspace's own folder."""

    def __init__(self, workspace: Workspace, folders: Sequence[Path], tools: Sequence[HostTool] = ()) -> None:
        self.workspace = workspace
        self.folders = tuple(folders)
        self.saved = workspace.skills if workspace.skills in folders else None
        self.record = TrackRecord(workspace.skills)
        self._index = Index(workspace.cache / "skills.json")
        self._tools = {tool.name: tool for tool in tools if tool.listed == "search"}
        self._tool_skills = [(skill, views_of(skill)) for skill in map(_as_skill, self._tools.values())]
        self._problems: dict[str, bool] = {}
        self._lock = threading.Lock()

    @classmethod
    def of(cls, spec: SandboxSpec, workspace: Workspace, saved: bool = True) -> "Library":
        return cls(workspace, [folder for folder in spec.skills if saved or folder != workspace.skills], spec.tools)

    def skills(self) -> dict[str, Skill]:
        return {name: skill for name, (skill, _) in self._scan().items()}

    def get(self, name: str) -> Skill:
        skills = self.skills()
        if skill := skills.get(module_name(name)):
            return skill
        if problem := next((p for p in self._problems if f"/{name}" in module_name(p) or f"/{name}" in p), None):
            raise InputError(problem)
        close = difflib.get_close_matches(module_name(name), skills, n=1)
        raise InputError(
            f"There is no skill {name!r}. {f'Did you mean {close[0]}?' if close else 'See `skills list`.'}"
        )

    def search(self, text: str, limit: int, loosely: bool = False) -> list[Skill]:
        """Best first, and none that is flagged.

        `loosely` is for a search that was asked for. Then even a common word counts, and so does meaning. Without
        it only words do, since the bundled skills would otherwise have the model loaded for every first task.
        """
        listed = {name: pair for name, pair in self._scan().items() if pair[0].status != "flagged"}
        entries = {
            name: (views, f"{name.replace('_', ' ')}. {skill.description}") for name, (skill, views) in listed.items()
        }
        retriever = Retriever(partial(print, file=sys.stderr), by_meaning=loosely, loosely=loosely)
        matches = retriever.search(ListedIndex(entries, partial(_score, loosely)), text)

        def rank(skill: Skill) -> tuple[float, int]:
            return matches[skill.name].score * (1.2 if skill.status == "verified" else 1), skill.worked

        return sorted((listed[name][0] for name in matches), key=rank, reverse=True)[:limit]

    def source(self, skill: Skill) -> str:
        if skill.kind == "tool":
            return self._tools[skill.name].stub()
        page, script = Path(skill.path) / "SKILL.md", script_of(Path(skill.path))
        parts = [decoded(read_file(page)) if page.exists() else "", read_source(script) if script.exists() else ""]
        return "\n".join(filter(None, parts))

    def count(self, skill: Skill, worked: bool) -> None:
        """A bundled skill fails by what it is given, and is not to be flagged for that."""
        if worked or not is_bundled(skill.path):
            self.record.count(skill, worked)

    def new_problems(self) -> list[str]:
        """Why skills were skipped. Each is told once."""
        new = [problem for problem, told in self._problems.items() if not told]
        self._problems = dict.fromkeys(self._problems, True)
        return new

    def _scan(self) -> dict[str, tuple[Skill, Views]]:
        with self._lock:
            listed = self._index.scan(self.folders).values()
            problems = [item.problem for item in listed if item.problem]
            try:
                records = self.record.read() if self.saved else {}
            except InputError as error:
                records, problems = {}, [*problems, str(error)]
            self._problems = {problem: self._problems.get(problem, False) for problem in problems}
        found: dict[str, tuple[Skill, Views]] = {}
        for skill, views in [*((item.skill, item.views) for item in listed if item.skill), *self._tool_skills]:
            found.setdefault(skill.name, (with_record(skill, records), views))
        return found


def _score(loosely: bool, query: dict[str, float], views: Views) -> float:
    score = loose_relevance(query, views) if loosely else max(relevance(query, view) for view in views)
    return score if score >= MIN_RELEVANCE else 0.0


def _as_skill(tool: HostTool) -> Skill:
    details = "\n".join(filter(None, [tool.interface.remarks, tool.interface.definitions]))
    signatures = (f"{tool.name}{tool.interface.signature}",)
    return Skill(tool.name, one_line(tool.doc, 400), "tool", signatures=signatures, metadata={"arguments": details})
