"""Lets a large run use two cores: a forked process works while this one does something else."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

T = TypeVar("T")
FEWEST_FILES = 50  # With fewer, forking costs about what it saves.


def overlapped(work: Callable[[], T], meanwhile: Iterable[object], files: int) -> T:
    """What `work` returns, which must be its only effect.

    `meanwhile` is stepped through for as long as the work takes, which may be not at all.
    """
    if files < FEWEST_FILES or not _can_fork():
        return work()
    import multiprocessing

    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=_send, args=(work, receiver, sender))
    with receiver, suppress(EOFError):
        with sender:
            child.start()
        try:
            any(receiver.poll() for _ in meanwhile)
            result: T = receiver.recv()
            return result
        finally:
            child.kill()
    return work()  # It failed there, and so raises its error here.


def _can_fork() -> bool:
    """Another thread, even a library's native one, could hold a lock that the child needs."""
    if sys.platform != "linux":
        return False
    return len(os.sched_getaffinity(0)) > 1 and len(os.listdir("/proc/self/task")) == 1


def _send(work: Callable[[], object], receiver: Connection, sender: Connection) -> None:
    receiver.close()  # or a killed parent would leave us waiting to be read
    with suppress(BaseException):
        sender.send(work())
