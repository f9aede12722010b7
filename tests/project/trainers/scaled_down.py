"""Trains each script for one small iteration, all in one process: scaled_down.py "SCRIPT ARGS"...

Run it through tests/tool/on_local_cluster.py. It prints a line for each: `RESULT ok SCRIPT`, or
the error. Tune checks its arguments and resolves the config, but the first trial runs in this
process, since a process for each would cost more than the training.
"""

import contextlib
import inspect
import os
import runpy
import shlex
import sys
import traceback

os.environ["TF_USE_LEGACY_KERAS"] = "1"

import ray
from ray import tune
from ray.rllib.algorithms.algorithm import Algorithm
from ray.tune.experiment import Experiment
from ray.tune.registry import get_trainable_cls
from ray.tune.search.variant_generator import generate_variants
from ray.tune.utils import flatten_dict

AT_MOST = {
    **{"num_envs_per_env_runner": 2, "rollout_fragment_length": 24, "num_epochs": 1},
    **{"train_batch_size": 48, "minibatch_size": 24, "num_steps_sampled_before_learning_starts": 8},
    **{"min_time_s_per_iteration": 0, "min_sample_timesteps_per_iteration": 48},
    **{"num_env_runners": 0, "num_gpus": 0, "evaluation_num_env_runners": 0},
    "num_multi_gpu_tower_stacks": 1,
}
RUN, INIT, SETUP, TRAIN = tune.run, ray.init, Algorithm.__init__, Algorithm.train
stop_keys = []


class Trained(BaseException):
    """Ends the script, whatever it catches."""


def init(*args, **kwargs):
    unknown = {key for key in kwargs if key[0] != "_"} - set(inspect.signature(INIT).parameters)
    assert not unknown and not kwargs.get("local_mode"), f"ray.init refuses {kwargs}"


def small_algorithm(self, config=None, env=None, **kwargs):
    whole = self.get_default_config().update_from_dict(dict(config))
    for key, limit in AT_MOST.items():
        if isinstance(value := getattr(whole, key, None), (int, float)) and value > limit:
            config = {name: config[name] for name in config if name != "num_workers"} | {key: limit}
    config["num_env_runners"] = 0
    if whole.custom_evaluation_function:  # which may count on its runners
        config["evaluation_num_env_runners"] = whole.evaluation_num_env_runners
    config["min_train_timesteps_per_iteration"] = 1
    SETUP(self, config, env, **kwargs)


def train_once(self):
    result = flatten_dict(TRAIN(self))
    self.stop()
    assert result["num_env_steps_trained"] > 0, "nothing was learned"
    assert set(stop_keys) <= result.keys(), f"a rule of {stop_keys} would never fire"
    raise Trained


def run_trial(trainable, config, stop):
    stop_keys[:] = stop if isinstance(stop, dict) else ()
    _, variant = next(generate_variants({"config": config or {}}))
    trainable = get_trainable_cls(trainable) if isinstance(trainable, str) else trainable
    trainable(variant["config"]).train()


def run(*args, **kwargs):
    given = inspect.signature(RUN).bind(*args, **kwargs).arguments
    assert "local_dir" not in given
    run_trial(given["run_or_experiment"], given.get("config"), given.get("stop"))


def run_experiments(experiments, **kwargs):
    name, spec = next(iter(experiments.items()))
    checked = Experiment.from_json(name, spec).spec
    run_trial(spec["run"], checked["config"], checked["stop"])


def outcome(command):
    script, *arguments = shlex.split(command)
    folder = os.path.dirname(script := os.path.abspath(script))
    sys.argv, path = [script, *arguments], list(sys.path)
    sys.path.insert(0, folder)
    stop_keys.clear()
    try:
        with contextlib.chdir(folder):
            runpy.run_path(script, run_name="__main__")
    except Trained:
        return "ok"
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
    finally:
        sys.path[:] = path
        for name, module in reversed(list(sys.modules.items())):  # a package outlives its parts
            places = [vars(module).get("__file__") or "", *list(vars(module).get("__path__") or ())]
            if any(str(place).startswith(folder) for place in places):
                del sys.modules[name]
    return "it trained nothing"


if __name__ == "__main__":
    ray.init, ray.shutdown, shutdown = init, lambda: None, ray.shutdown
    tune.run, tune.run_experiments = run, run_experiments
    Algorithm.__init__, Algorithm.train = small_algorithm, train_once
    for command in sys.argv[1:]:
        print(f"RESULT {outcome(command)} {command}", flush=True)
    ray.shutdown = shutdown
