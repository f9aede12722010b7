import copy
import os

import gym
import ray
from ray import tune
from ray.rllib.agents import a3c

BASE = {
    "env": "MountainCar-v0",
    "num_workers": 0,
    "rollout_fragment_length": 20,
    "train_batch_size": 40,
    "min_iter_time_s": 0,
    "horizon": 10,
    "model": {"fcnet_hiddens": [8], "use_lstm": True, "lstm_cell_size": 4, "max_seq_len": 5},
}


class Phases(tune.Trainable):
    def _setup(self, config):
        conf = copy.deepcopy(BASE)
        conf["lr"] = config["lr"]
        self.trainer = a3c.A2CTrainer(config=conf)

    def _train(self):
        result = self.trainer.train()
        return {"score": result["episode_reward_mean"], "length": result["episode_len_mean"]}

    def _save(self, checkpoint_dir):
        return self.trainer.save(checkpoint_dir)

    def _restore(self, path):
        self.trainer.restore(path)

    def _stop(self):
        self.trainer.stop()


if __name__ == "__main__":
    ray.init(num_cpus=2, webui_host="127.0.0.1")
    phases = Phases({"lr": 0.01})
    result = phases.train()
    print("CHECK", float(result["score"]), float(result["length"]))
    saved = phases.save()
    again = Phases({"lr": 0.01})
    again.restore(saved)
    print("CHECK", again.iteration, again.trainer.iteration)
    env = gym.make(BASE["env"])
    env.seed(0)
    obs = env.reset()
    state = again.trainer.get_policy().get_initial_state()
    for t in range(1000):
        action, state, logits = again.trainer.compute_action(obs, state=state, full_fetch=True)
        obs, _, done, _ = env.step(action)
        if done:
            break
    env.close()
    print("CHECK", t, [s.shape for s in state])
