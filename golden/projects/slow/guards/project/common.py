from ray.rllib.agents import ppo


def base(**overrides):
    config = dict(ppo.DEFAULT_CONFIG)
    config["num_workers"] = 0
    for key, value in overrides.items():
        config[key] = value
    return config


def report(result, *keys):
    return [float(result[key]) for key in keys]
