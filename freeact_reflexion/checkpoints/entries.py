"""What is known of one path at one moment."""

import stat
from typing import NamedTuple

from .folder import Stamp


class Entry(NamedTuple):
    """`content` is a file's digest or a link's target, and empty for a file that could not be stored.

    A `settled` entry is old enough that any further change must alter its stamp. A folder is
    settled unless it could not be listed.
    """

    stamp: Stamp
    content: str = ""
    settled: bool = True

    @property
    def kind(self) -> int:
        return stat.S_IFMT(self.stamp[0])

    @property
    def mode(self) -> int:
        return stat.S_IMODE(self.stamp[0])

    @property
    def modified_ns(self) -> int:
        return self.stamp[2]

    @property
    def inode(self) -> int:
        return self.stamp[4]

    @property
    def is_unlisted(self) -> bool:
        return self.is_folder and not self.settled

    @property
    def is_folder(self) -> bool:
        return self.kind == stat.S_IFDIR

    @property
    def is_file(self) -> bool:
        return self.kind == stat.S_IFREG

    @property
    def is_stored(self) -> bool:
        return bool(self.content) or self.is_folder

    @property
    def stored_bytes(self) -> int:
        return self.stamp[1] if self.is_file and self.content else 0


Change = tuple[Entry | None, Entry | None]


def same_content(a: Entry | None, b: Entry | None) -> bool:
    if a is None or b is None or a.kind != b.kind:
        return a is b
    if a.is_stored and b.is_stored:
        return a.content == b.content
    return (a.stamp[1:3], a.stamp[4:]) == (b.stamp[1:3], b.stamp[4:])


def same(a: Entry | None, b: Entry | None) -> bool:
    return same_content(a, b) and (a is None or b is None or a.mode == b.mode)
