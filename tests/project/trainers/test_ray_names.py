"""What the tables say has moved or gone, held to the installed Ray."""

import inspect
import pkgutil

from rnn_migrate.knowledge import ray_names


def exists(name):
    try:
        pkgutil.resolve_name(f"ray.{name}")
    except (ImportError, AttributeError, ValueError, DeprecationWarning):  # as stubs raise
        return False
    return True


def test_what_has_moved_is_in_its_new_place():
    moved = ray_names._MOVED | ray_names._MOVED_SINCE_2_9
    assert [new for new in moved.values() if not exists(new)] == []


def test_what_is_said_to_be_gone_is():
    assert list(filter(exists, ray_names._GONE_FROM_RAY | ray_names._GONE_SINCE_2_9)) == []


def test_tune_takes_the_new_arguments_and_not_the_dropped_ones():
    taken = inspect.signature(pkgutil.resolve_name("ray.tune.run")).parameters
    for old, new in ray_names.TUNE_ARGUMENTS.items():
        assert new in taken if new else old not in taken
    assert taken.keys().isdisjoint(ray_names.LOST_TUNE_ARGUMENTS)
