import ray
import ray.rllib.agents.pg
import ray.rllib.agents.ppo
from ray.tune.registry import register_env

from game import config, env as envs

TRAINERS = {"PPO": ray.rllib.agents.ppo.PPOTrainer, "PG": ray.rllib.agents.pg.PGTrainer}


def main(options):
    ray.init(local_mode=True, num_gpus=0)
    register_env("recall", lambda c: envs.create("recall", **c))
    algo = TRAINERS[options.algo](config=config.rllib_config(options))
    stats = algo.train()
    print("CHECK", stats["episodes_total"], float(stats.get("episode_reward_mean", -1)))
    print("CHECK", sum(w.size for w in algo.get_policy().get_weights().values()))
    game = envs.create("recall", length=2)
    game.seed(4)
    print("CHECK", [int(game.reset().argmax()) for _ in range(5)], game.reset(cue=2).astype(float).tolist(), game.length)
    _, reward, *rest = game.step(0)
    print("CHECK", reward, rest)


if __name__ == "__main__":
    main(config.Options())
