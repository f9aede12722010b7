import argparse

import ray
import yaml
from ray.tune.tune import _make_scheduler, run_experiments

import envs


def create_parser():
    parser = argparse.ArgumentParser()
    parser.add_argument("-f", "--config-file", default="experiments/base.yaml", type=str)
    parser.add_argument("--ray-address", default=None)
    parser.add_argument("--ray-num-cpus", default=None, type=int)
    parser.add_argument("--ray-redis-max-memory", default=None, type=int)
    parser.add_argument("--queue-trials", action="store_true")
    parser.add_argument("--resume", action="store_true")
    parser.add_argument("--scheduler", default="FIFO")
    parser.add_argument("--scheduler-config", default={})
    parser.add_argument("--eager", action="store_true")
    parser.add_argument("-v", action="store_true")
    return parser


def run(args, parser):
    with open(args.config_file) as f:
        experiments = yaml.safe_load(f)
    verbose = 1
    for exp in experiments.values():
        if not exp.get("run"):
            parser.error("the following arguments are required: --run")
        if not exp.get("env") and not exp.get("config", {}).get("env"):
            parser.error("the following arguments are required: --env")
        if args.eager:
            exp["config"]["eager"] = True
        if args.v:
            exp["config"]["log_level"] = "INFO"
            verbose = 2
    ray.init(address=args.ray_address, redis_max_memory=args.ray_redis_max_memory, num_cpus=args.ray_num_cpus)
    trials = run_experiments(experiments, scheduler=_make_scheduler(args), queue_trials=args.queue_trials,
                             resume=args.resume, verbose=verbose, concurrent=True)
    print("CHECK", sorted((float(t.last_result["episode_reward_mean"]), t.last_result["timesteps_total"], t.status) for t in trials))


if __name__ == "__main__":
    parser = create_parser()
    run(parser.parse_args(), parser)
