import yaml


def load(path):
    with open(path) as f:
        return yaml.load(f, Loader=yaml.FullLoader)


def summary(result, keys=("episode_reward_mean", "episode_len_mean")):
    return [float(result[key]) for key in keys]
