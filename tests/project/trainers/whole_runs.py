"""Runs migrated scripts as they are, in one process: whole_runs.py SCRIPT...

Run it through tests/tool/on_local_cluster.py. After each script it prints `DONE`, with the settings
of the first algorithm that trained in this process.
"""

import contextlib
import inspect
import json
import os
import runpy
import sys

os.environ["TF_USE_LEGACY_KERAS"] = "1"

import ray
from ray.rllib.algorithms.algorithm import Algorithm

INIT, TRAIN, configs = ray.init, Algorithm.train, []


def already_started(*args, **kwargs):
    assert {key for key in kwargs if key[0] != "_"} <= set(inspect.signature(INIT).parameters)


def watched(self):
    configs.append(vars(self.config))
    return TRAIN(self)


ray.init, Algorithm.train = already_started, watched
for script in sys.argv[1:]:
    sys.argv, sys.path[0] = [script], os.path.dirname(script)
    with contextlib.chdir(sys.path[0]):
        runpy.run_path(script, run_name="__main__")
    for name, module in list(sys.modules.items()):
        if (vars(module).get("__file__") or "").startswith(sys.path[0]):
            del sys.modules[name]
    print("DONE", json.dumps(configs[0] if configs else None, default=repr), flush=True)
    configs.clear()
