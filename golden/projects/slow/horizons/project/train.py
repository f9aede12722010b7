import argparse

import gym
import ray
import tensorflow.contrib.slim as slim
import yaml
from ray.rllib.models import Model, ModelCatalog
from ray.tune import register_env, run_experiments


class Dial(gym.Env):
    def __init__(self):
        self.action_space = gym.spaces.Discrete(2)
        self.observation_space = gym.spaces.Discrete(3)

    def reset(self):
        return 0

    def step(self, action):
        return action + 1, 1, False, {}


class Tiny(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        last = slim.fully_connected(input_dict["obs"], options["custom_options"]["units"])
        return slim.fully_connected(last, num_outputs, activation_fn=None), last


def run(args):
    with open(args.config_file) as f:
        experiments = yaml.safe_load(f)
    for exp in experiments.values():
        if args.v:
            exp["config"]["log_level"] = "INFO"
    ray.init(redis_address=args.redis_address, num_cpus=args.ray_num_cpus)
    return run_experiments(experiments, queue_trials=args.queue_trials, verbose=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("-f", "--config-file", default="experiments/dial.yaml")
    parser.add_argument("--redis-address", default=None)
    parser.add_argument("--ray-num-cpus", default=None, type=int)
    parser.add_argument("--queue-trials", action="store_true")
    parser.add_argument("-v", action="store_true")
    register_env("dial", lambda config: Dial())
    ModelCatalog.register_custom_model("tiny", Tiny)
    trials = run(parser.parse_args())
    print("CHECK", sorted((float(t.last_result["episode_len_mean"]), t.last_result["training_iteration"]) for t in trials))
