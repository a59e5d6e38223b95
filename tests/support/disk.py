"""A disk that fills up, for the host's own writes."""

import errno
import math
import os

from freeact_reflexion.checkpoints import objects, writing
from freeact_reflexion.storage import jsonlines


class Disk:
    """After `writes_left` more writes, each one takes half of its data and fails."""

    def __init__(self, patch, logs_too=True):
        self.writes_left = math.inf
        copy_content, append, mkdir = objects.copy_content, jsonlines.append, os.mkdir

        def copy(source, target, *more):
            if self._is_full():
                target.write(source.read(os.fstat(source.fileno()).st_size // 2))
                target.flush()
                self._fail()
            return copy_content(source, target, *more)

        def unless_full(write):
            return lambda *args, **kwargs: self._fail() if self._is_full() else write(*args, **kwargs)

        patch.setattr(objects, "copy_content", copy)
        patch.setattr(writing, "copy_content", copy)
        if logs_too:
            patch.setattr(jsonlines, "append", unless_full(append))
        self.failing_mkdir = unless_full(mkdir)

    def _is_full(self):
        self.writes_left -= 1
        return self.writes_left < 0

    def _fail(self):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
