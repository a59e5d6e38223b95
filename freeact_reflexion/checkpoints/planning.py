"""Works out what a restore has to do, from the journal alone. Nothing here touches the folder."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate

from . import side_files
from .dependencies import NOT_STORED, environment_of, is_disposable
from .entries import Change, Entry, same, same_content
from .folder import MAX_DEPTH, Stamp
from .journal import Journal
from .objects import Objects


@dataclass
class Plan:
    """What to restore.

    `targets` gives each path its earlier entry, or None to remove it. Each of `databases` lists paths that
    are restored together or not at all. `relinks` maps a path whose hard links are wrong to the path that it
    must share a file with, or to itself if it needs a file of its own.
    """

    targets: dict[str, Entry | None]
    problems: dict[str, str] = field(default_factory=dict)
    databases: list[list[str]] = field(default_factory=list)
    relinks: dict[str, str] = field(default_factory=dict)

    def drop(self, is_left_alone: Callable[[str], object]) -> None:
        self.targets = {path: target for path, target in self.targets.items() if not is_left_alone(path)}
        self.databases = [paths for paths in self.databases if paths[0] in self.targets]


def plan_restore(
    journal: Journal, objects: Objects, position: int, edited: Collection[str], left: Collection[str]
) -> Plan:
    """`edited` lists the paths that someone else has changed since the agent did, and `left` dependency folders."""
    changes = journal.since(position)
    plan = Plan({path: before for path, (before, _) in changes.items()})
    _add_databases(plan, journal, objects, position, edited)
    _spare_repositories(plan, changes, edited)
    _spare_unlisted_folders(plan, journal, position)
    _empty_caches(plan, journal, position)
    _spare_dependencies(plan, changes, left)
    _spare_what_was_moved_out(plan, journal, position, left)
    _add_hard_links(plan, journal, position)
    return plan


def repository_of(path: str) -> str:
    """The `.git` folder that holds a path, if any does."""
    head, found, _ = f"/{path}/".partition("/.git/")
    return f"{head}/.git"[1:] if found else ""


def _add_databases(plan: Plan, journal: Journal, objects: Objects, position: int, edited: Collection[str]) -> None:
    """An old log beside a newer database corrupts it, so all of its files go back to one moment."""
    earlier = journal.databases_since(position)
    for database in sorted({*earlier, *map(side_files.main_file, plan.targets)}):
        before = earlier.get(database, {})
        paths = [path for path in side_files.members(database) if before.get(path) or path in journal.state]
        if paths in ([], [database]) or not _is_database(paths, before.get(database), journal, objects):
            continue
        made_a_log = any(plan.targets.get(path, True) is None for path in paths if not side_files.is_index(path))
        if not before and made_a_log and not any(path in edited for path in paths):  # A reader left it behind.
            before = {path: plan.targets.get(path, journal.state.get(path)) for path in paths}
        for path in side_files.members(database):
            plan.targets.pop(path, None)
        if before:
            plan.targets.update({path: before[path] for path in paths})
            plan.databases.append(paths)


def _is_database(paths: list[str], earlier: Entry | None, journal: Journal, objects: Objects) -> bool:
    """`travel` and `travel-journal` may be two texts. An encrypted database has no header, but an index."""
    versions = [entry for entry in (earlier, journal.state.get(side_files.main_file(paths[0]))) if entry]
    for entry in (entry for entry in versions if entry.is_file):
        with contextlib.suppress(OSError), objects.open(entry.content) as file:
            if file.read(len(side_files.HEADER)) not in (side_files.HEADER, b""):
                continue
        return True
    return any(side_files.is_index(path) for path in paths)


def _spare_repositories(plan: Plan, changes: dict[str, Change], edited: Collection[str]) -> None:
    """Half of a repository's past under a newer commit would be neither."""
    in_use = {repository for path in edited if path in changes and (repository := repository_of(path))}
    plan.problems.update(dict.fromkeys(in_use, "the repository has been used since"))
    plan.drop(lambda path: repository_of(path) in in_use or _is_new_git_object(path, changes))


def _is_new_git_object(path: str, changes: dict[str, Change]) -> bool:
    """New objects of an older repository stay: a commit that the user has made since may need them."""
    head, found, _ = f"/{path}".partition("/.git/objects/")
    is_new = path in changes and changes[path][0] is None
    return bool(found) and is_new and f"{head}/.git/objects"[1:] not in changes


def _spare_unlisted_folders(plan: Plan, journal: Journal, position: int) -> None:
    """What seems new in a folder that could not be listed before may have been there all along."""
    unlisted = [path for path, entry in journal.found_since(position).items() if entry and entry.is_unlisted]
    too_deep = [path for path, entry in journal.state.items() if entry.is_unlisted and path.count("/") >= MAX_DEPTH]
    for path in (*unlisted, *too_deep):
        why = f"lies over {MAX_DEPTH} folders deep" if path.count("/") >= MAX_DEPTH else "could not be listed before"
        plan.problems[path] = f"it {why}, so what it held is not known"
    prefixes = tuple(f"{path}/" for path in unlisted)
    plan.drop(lambda path: path.startswith(prefixes) and plan.targets[path] is None)


def _spare_dependencies(plan: Plan, changes: dict[str, Change], left: Collection[str]) -> None:
    """Of an environment that was made or deleted, only the runner's files are known, and half of one is of no use."""
    for folder in left:
        place = environment_of(folder) if environment_of(folder) in changes else folder
        plan.problems[place] = NOT_STORED
        if folder in changes and not all(entry and entry.is_folder for entry in changes[folder]):
            plan.drop(partial(_is_above_or_below, place))


def _spare_what_was_moved_out(plan: Plan, journal: Journal, position: int, left: Collection[str]) -> None:
    """A file that is new here, but older than the actions, may be the only copy of one that was never stored."""
    times, found = journal.acting_times(position), journal.found_since(position)
    was_unstored = {entry.stamp[4:]: not entry.is_stored for entry in found.values() if entry}
    kept: set[str] = set()
    for path, target in plan.targets.items():
        entry = journal.state.get(path)
        if target or not (entry and entry.content) or any(entry.modified_ns in span for span in times):
            continue
        if was_unstored.get(entry.stamp[4:], bool(left)):
            places = accumulate(path.split("/"), "{}/{}".format)
            new = [place for place in places if place in plan.targets and not plan.targets[place]]
            plan.problems[new[0]] = "it may have been moved out of a folder that checkpoints do not store"
            kept.update(new)
    plan.drop(kept.__contains__)


def _is_above_or_below(folder: str, path: str) -> bool:
    return f"{path}/".startswith(f"{folder}/") or folder.startswith(f"{path}/")


def _empty_caches(plan: Plan, journal: Journal, position: int) -> None:
    """A cache's own file has no stored copy, and needs none. One that the agent touched is removed."""
    touched = {path: before for path, before in journal.found_since(position).items() if is_disposable(path)}
    files = {path for path, before in touched.items() if (entry := before or journal.state.get(path)) and entry.is_file}
    plan.drop(files.__contains__)
    plan.targets.update({path: None for path in files if path in journal.state})


def _add_hard_links(plan: Plan, journal: Journal, position: int) -> None:
    """Names of one file have the same stamp, and it changes whenever one of them is added or removed."""
    state, found = journal.state, journal.found_since(position)
    names: defaultdict[Stamp, list[str]] = defaultdict(list)
    for path, entry in {**state, **found, **plan.targets}.items():
        if entry and entry.is_file and entry.is_stored and same(entry, plan.targets.get(path, state.get(path))):
            names[entry.stamp].append(path)
    groups = {stamp: sorted(paths) for stamp, paths in names.items() if not found.keys().isdisjoint(paths)}

    def inode_if_intact(path: str) -> int | None:
        entry = state.get(path)
        return entry.inode if entry and same_content(entry, plan.targets.get(path, entry)) else None

    taken: set[int | None] = {None}
    # A file that is still the same inode has the first claim on it.
    for stamp, paths in sorted(groups.items(), key=lambda pair: pair[0][4] not in map(inode_if_intact, pair[1])):
        intact = [path for path in paths if inode_if_intact(path) not in taken]
        source = min(intact, key=lambda path: inode_if_intact(path) != stamp[4], default=paths[0])
        inode = inode_if_intact(source) if intact else -1
        taken.add(inode)
        for path in paths:
            if inode_if_intact(path) != inode and (path != source or inode_if_intact(path) is not None):
                plan.relinks[path] = source
                plan.targets.setdefault(path, state.get(path))
