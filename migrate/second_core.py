"""Lets a large run use two cores: a forked process works while this one does something else."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable, Iterable
from typing import TypeVar, cast

T = TypeVar("T")
FEWEST_FILES = 50  # A smaller run has little to overlap.


def overlapped(work: Callable[[], T], meanwhile: Iterable[object], files: int) -> T:
    """What `work` returns, which must be its only effect.

    `meanwhile` is stepped through for as long as the work takes, which may be not at all.
    """
    if files < FEWEST_FILES or not _can_fork():
        return work()
    import pickle
    import select

    reading, writing = os.pipe()
    with open(reading, "rb") as answers, open(writing, "wb") as childs_end:
        if not (child := os.fork()):
            try:
                answers.close()
                childs_end.write(pickle.dumps(work()))
                childs_end.close()
                os._exit(0)
            finally:
                os._exit(1)
        try:
            childs_end.close()
            any(select.select([answers], [], [], 0)[0] for _ in meanwhile)
            answer = answers.read()
        except BaseException:
            answers.close()
            os.kill(child, signal.SIGINT)  # which lets it remove its temporary files
            raise
        finally:
            _, failure = os.waitpid(child, 0)
    # Work that failed there raises its error here.
    return work() if failure else cast(T, pickle.loads(answer))


def _can_fork() -> bool:
    """Another thread, even a library's native one, could hold a lock that the child needs."""
    if sys.platform != "linux":
        return False
    return len(os.sched_getaffinity(0)) > 1 and len(os.listdir("/proc/self/task")) == 1
