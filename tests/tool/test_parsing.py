import time
from concurrent.futures import ThreadPoolExecutor

from rnn_migrate.parsing import parse_module

from .support import LEGACY


class Garbage:
    """Collecting one lets another thread run, in the middle of a parse."""

    def __init__(self):
        self.cycle = self

    def __del__(self):
        time.sleep(0.001)


def parse_at_depth(depth):
    if depth:
        return parse_at_depth(depth - 1)
    Garbage()
    return len(parse_module(LEGACY * 3).body)


def test_threads_can_parse_at_once():
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(parse_at_depth, range(40))) == {parse_at_depth(0)}
