"""A checkpoint of 10,000 unchanged files beside `git status`, and start-up with 1,000 skills beside 20."""

import asyncio
import subprocess
import tempfile
import time
from pathlib import Path

from timing import median_ms, report

from freeact_reflexion.checkpoints.history import FileHistory
from freeact_reflexion.skills import skill_files
from freeact_reflexion.skills.library import Library
from freeact_reflexion.storage.workspace import Workspace


async def checkpoint(folder: Path) -> None:
    root = folder / "work"
    for number in range(10_000):
        (root / str(number // 100)).mkdir(parents=True, exist_ok=True)
        (root / str(number // 100) / f"{number}.txt").write_text(f"{number}\n" * 50)
    # The repository lies outside, so that both look at the same 10,000 files.
    git = ["git", f"--git-dir={folder}/git", f"--work-tree={root}", "-c", "user.name=a", "-c", "user.email=a@b"]
    time.sleep(1.1)
    for words in (["init"], ["add", "."], ["-c", "gc.auto=0", "commit", "-m", "All"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    history = FileHistory(Workspace(folder / "workspace"), root, "session")
    print(f"First checkpoint: {await median_ms(lambda: asyncio.to_thread(history.look), 1):,.0f} ms")
    theirs = await median_ms(lambda: asyncio.to_thread(subprocess.check_output, [*git, "status"]), 21)
    report("Unchanged checkpoint", await median_ms(lambda: asyncio.to_thread(history.look), 21), "git status", theirs)


async def skills(folder: Path, count: int) -> float:
    """The search for a turn's skills is all the work at start-up that depends on their number."""
    workspace = Workspace(folder / str(count))
    for number in range(count):
        name = f"report_{number}"
        page = skill_files.page(
            name, f"Total ledger {number} by month.", {"task": f"Sum ledger{number}.csv"}, f"{name}('a')"
        )
        skill_files.create(workspace.skills, name, {"SKILL.md": page, f"scripts/{name}.py": f"def {name}(path): ..."})
    time.sleep(0.1)

    def search() -> None:
        assert Library(workspace, [workspace.skills]).search("Total the ledger by month", 3)

    print(f"Indexing {count} new skills, once: {await median_ms(lambda: asyncio.to_thread(search), 1):,.0f} ms")
    return await median_ms(lambda: asyncio.to_thread(search), 11)


async def main(folder: Path) -> None:
    await checkpoint(folder)
    few, many = await skills(folder, 20), await skills(folder, 1000)
    print(f"1,000 skills add {many - few:.0f} ms to a start with 20")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
