"""Runs a script with a Ray cluster that talks to nothing but the loopback address.

on_local_cluster.py SCRIPT [ARGUMENT...]
"""

import functools
import os
import runpy
import sys

os.environ.update(
    RAY_USAGE_STATS_ENABLED="0",
    RAY_ENABLE_AUTO_CONNECT="0",
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # despite its name, this works on every system
)

import ray


def start_local_cluster():
    # Ray's API server asks cloud metadata services where it is, even with usage statistics off.
    ray._private.node.Node.start_api_server = lambda *args, **kwargs: None
    ray.init(address="local", num_cpus=2, include_dashboard=False, object_store_memory=10**8)


if __name__ == "__main__":
    del sys.argv[0]
    sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0]))
    start_local_cluster()
    ray.init = functools.wraps(ray.init)(lambda *args, **kwargs: None)  # the script's own
    shutdown, ray.shutdown = ray.shutdown, lambda *args, **kwargs: None
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    finally:
        shutdown()
