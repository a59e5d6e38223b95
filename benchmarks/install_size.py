"""The size of an install with no extras, of an earlier revision and of the working tree, and what weighs most.

    python benchmarks/install_size.py [REVISION]

Both are installed by uv with today's pins, so a difference is ours and not a newer version's. A package's size is the
sum of the files in its RECORD. Bytecode is left out: uv writes none, and pip's depends on the path.
"""

import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name

PROJECT = Path(__file__).parents[1]
LAST_RELEASE = "f9ce770"
HEAVIEST = 12

Sizes = dict[str, float]


def install(source: str, target: Path) -> Sizes:
    """Return the megabytes of each package."""
    command = ["uv", "pip", "install", "--quiet", "--python", sys.executable, "--target", target]
    subprocess.run([*command, "--constraints", PROJECT / "constraints.txt", source], check=True)
    return {
        canonicalize_name(package.name): sum(file.size or 0 for file in package.files or ()) / 1e6
        for package in metadata.distributions(path=[str(target)])
    }


def listing(sizes: Sizes, limit: int | None = None) -> str:
    heaviest = sorted(sizes.items(), key=lambda item: -abs(item[1]))[:limit]
    return ", ".join(f"{name} {size:.1f}" for name, size in heaviest) or "nothing"


def main(revision: str = LAST_RELEASE) -> None:
    with tempfile.TemporaryDirectory() as folder:
        before = install(f"git+{PROJECT.as_uri()}@{revision}", Path(folder, "before"))
        now = install(str(PROJECT), Path(folder, "now"))
    for name, sizes in ((revision, before), ("Now", now)):
        print(f"{name}: {sum(sizes.values()):.1f} MB in {len(sizes)} packages")
    print(f"Ratio: {sum(now.values()) / sum(before.values()):.3f}")
    print("Heaviest now, in MB:", listing(now, HEAVIEST))
    print("Added:", listing({name: size for name, size in now.items() if name not in before}))
    print("Removed:", listing({name: size for name, size in before.items() if name not in now}))
    changes = {name: now[name] - before[name] for name in now.keys() & before.keys()}
    print("Grown or shrunk:", listing({name: change for name, change in changes.items() if abs(change) >= 0.05}))


if __name__ == "__main__":
    main(*sys.argv[1:])
