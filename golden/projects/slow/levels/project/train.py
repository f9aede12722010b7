import argparse
import pickle

import ray
from ray.rllib.agents import ppo

import util
from levels import Levels


def build(settings):
    trainer_config = {**ppo.DEFAULT_CONFIG, **settings["ppo"]}
    trainer_config["env_config"] = settings["game"]
    return ppo.PPOTrainer(env=Levels, config=trainer_config)


def evaluate(trainer, env, episodes=2):
    policy = trainer.get_policy()
    prep = trainer.workers.local_worker().preprocessors["default_policy"]
    lengths = []
    for _ in range(episodes):
        state, obs, done, n = policy.get_initial_state(), env.reset(), False, 0
        while not done:
            action, state, extra = policy.compute_single_action(prep.transform(obs), state)
            obs, _, done, _ = env.step(action)
            n += 1
        lengths.append(n)
    return lengths, "vf_preds" in extra, [s.shape for s in state]


if __name__ == "__main__":
    p = argparse.ArgumentParser()
    p.add_argument("-c", "--config", default="configs/base.yml")
    args = p.parse_args()
    settings = util.load(args.config)
    ray.init(webui_host="127.0.0.1")
    trainer = build(settings)
    for i in range(settings["iterations"]):
        print("CHECK", util.summary(trainer.train()))
    trainer.workers.foreach_worker(lambda w: w.foreach_env(lambda e: e.set_level(2)))
    print("CHECK level", trainer.workers.local_worker().env.level, settings["ppo"]["num_sgd_iter"])
    with open("weights.pkl", "wb") as f:
        pickle.dump(trainer.get_policy().get_weights(), f)
    other = build(settings)
    with open("weights.pkl", "rb") as f:
        other.get_policy().set_weights(pickle.load(f))
    print("CHECK", evaluate(other, Levels(settings["game"])))
