"""What the families share. An instance is made from a seed alone."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

NAMES = ["north", "south", "acme", "berlin", "online", "retail", "spring", "autumn", "harbour", "valley", "metro"]
THINGS = ["desk", "chair", "lamp", "shelf", "cable", "paper", "toner", "screen", "kettle", "plant"]


class Instance(random.Random):
    def __init__(self, seed: str, folder: Path) -> None:
        super().__init__(seed)
        self.folder = folder

    def file(self, suffix: str, *stems: str) -> Path:
        return self.folder / f"{self.choice(stems)}_{self.choice(NAMES)}{suffix}"

    def cents(self) -> list[int]:
        return [self.randrange(500, 90_000) for _ in range(self.randrange(20, 40))]

    def thing(self) -> str:
        return self.choice(THINGS)


@dataclass(frozen=True)
class Family:
    """`make` writes the files, and returns the one that the task names and the answer. Instances rotate `wordings`."""

    make: Callable[[Instance], tuple[str, float]]
    correction: str
    wordings: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.make.__name__

    def instance(self, number: int, folder: Path) -> tuple[str, float]:
        named, answer = self.make(Instance(f"{self.name} {number}", folder))
        return self.wordings[number % len(self.wordings)].format(named), answer


def family(correction: str, *wordings: str) -> Callable[[Callable[[Instance], tuple[str, float]]], Family]:
    return lambda make: Family(make, correction, wordings)
