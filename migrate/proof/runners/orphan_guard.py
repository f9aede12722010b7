"""Has Linux kill a worker's process group when this process dies, even by SIGKILL.

A worker also watches its parent, but cannot while a model holds the interpreter's lock.
"""

from __future__ import annotations

import contextlib
import os
import signal
import sys


class Lifeline:
    """A pipe that carries nothing. The kernel signals the group when our end of it closes."""

    def __init__(self) -> None:
        self._ends = list(os.pipe()) if sys.platform == "linux" else []
        self.inherited = self._ends[:1]

    def attach(self, group: int) -> None:
        if sys.platform == "linux":
            import fcntl

            with contextlib.suppress(OSError):  # It has ended already.
                fcntl.fcntl(self._ends[0], fcntl.F_SETOWN, -group)
                fcntl.fcntl(self._ends[0], fcntl.F_SETSIG, signal.SIGKILL)
                fcntl.fcntl(self._ends[0], fcntl.F_SETFL, os.O_ASYNC)

    def close(self) -> None:
        while self._ends:
            os.close(self._ends.pop(0))
