"""Makes the checkpoints in this folder on real old Ray: `<old python> make.py OUT [CASE ...]`.

Each case trains for one iteration, gives every weight a distinct value, and saves Ray's own
checkpoint beside `expected.npz`: the variables by name, as the live policy held them.
"""

import json
import os
import runpy
import shutil
import sys
import tempfile
import threading

import gym
import numpy as np
import ray
import tensorflow as tf
from memory_task import CUES, Recall, play
from ray.rllib.agents.registry import get_agent_class
from ray.rllib.env import MultiAgentEnv
from ray.rllib.models import ModelCatalog
from ray.tune.logger import NoopLogger

HERE = os.path.dirname(os.path.abspath(__file__))
GOLDEN = os.path.join(HERE, "..", "..", "..", "golden")
MEMORY = {"custom_model": "MemoryPolicy", "lstm_cell_size": 8, "state_shape": [8, 8]}
CRITIC = {"custom_model": "CriticLSTM"}
TRUNK = {"custom_model": "Trunk", "fcnet_hiddens": [9, 7]}
SOURCES = {
    "MemoryPolicy": "lstm_prev_action",
    "CriticLSTM": "own_value_function",
    "Trunk": "separate_value",
    "EarlyKeras": "early_modelv2",
}
HAS_LOCAL_MODE = ray.__version__ < "0.8"  # Later, even that mode starts a cluster.
ASYNCHRONOUS = ("A3C", "IMPALA")  # Their optimizers want a worker, and run only on a cluster.
SMALL = {
    "PPO": {"train_batch_size": 200, "sgd_minibatch_size": 64, "num_sgd_iter": 1},
    "PG": {},
    "A3C": {"min_iter_time_s": 0},
    "A2C": {"min_iter_time_s": 0},
    "IMPALA": {"num_gpus": 0, "min_iter_time_s": 0, "train_batch_size": 100},
    "DQN": {"hiddens": [4], "timesteps_per_iteration": 10},
}
OBSERVATION, ACTION = gym.spaces.Box(-1, 1, (6,)), gym.spaces.Discrete(CUES)


class Noise(gym.Env):
    observation_space, action_space = OBSERVATION, ACTION

    def __init__(self, config=None):
        pass

    def reset(self):
        return OBSERVATION.sample()

    def step(self, action):
        return self.reset(), np.random.rand(), np.random.rand() < 0.1, {}


class TwoAgents(MultiAgentEnv):
    def __init__(self, config):
        pass

    def reset(self):
        return {name: OBSERVATION.sample() for name in ("left", "right")}

    def step(self, actions):
        return self.reset(), {"left": 1, "right": 0}, {"__all__": np.random.rand() < 0.1}, {}


class RecallEnv(Noise):
    observation_space = gym.spaces.Box(-1000, 1000, (6,))

    def __init__(self, config):
        self.task = Recall(0)

    def reset(self):
        return self.task.reset()

    def step(self, action):
        return (*self.task.step(action), {})


def cases():
    """Name: algorithm, environment and config, for the Ray that is running."""
    model = CRITIC if ray.__version__ < "0.7.3" else MEMORY
    others = ("IMPALA", "A3C", "A2C", "PG")
    found = {name.lower(): (name, Noise, {"model": model}) for name in others}
    found["ppo"] = ("PPO", Noise, {"model": model, "vf_share_layers": True})
    curious = {"model": {"custom_model": "Curious"}, "vf_share_layers": True}
    found["own_loss"] = ("PPO", Noise, curious)
    if ray.__version__ == "0.7.3":
        found["ppo_no_gae"] = (
            "PPO", Noise, {"model": TRUNK, "use_gae": False, "batch_mode": "complete_episodes"},
        )  # fmt: skip
        found["ppo_use_lstm"] = (
            "PPO",
            Noise,
            {"model": dict(TRUNK, use_lstm=True, lstm_cell_size=5)},
        )
        found["shared_layer"] = ("PPO", TwoAgents, two_policies({"custom_model": "Teammate"}, {}))
    if ray.__version__ == "0.7.7":
        found["dqn"] = ("DQN", Noise, {"model": TRUNK})
        found["two_policies"] = ("PPO", TwoAgents, two_policies(TRUNK, {"fcnet_hiddens": [4]}))
        filtered = dict(two_policies(TRUNK, {}), observation_filter="MeanStdFilter")
        found["two_filters"] = ("PPO", TwoAgents, dict(filtered, clip_rewards=True))
        keras = {"custom_model": "EarlyKeras", "custom_options": {"units": 3}}
        found["two_keras_policies"] = ("PPO", TwoAgents, two_policies(keras, {}))
        found["memory"] = ("PPO", RecallEnv, {
            "model": dict(MEMORY, lstm_cell_size=16, state_shape=[16, 16], max_seq_len=4),
            "vf_share_layers": True, "observation_filter": "MeanStdFilter", "seed": 0, "lr": 0.01,
            "train_batch_size": 600, "sgd_minibatch_size": 200, "num_sgd_iter": 8,
        })  # fmt: skip
    return found


def two_policies(model, right):
    policies = {
        "left": (None, OBSERVATION, ACTION, {}),
        "right": (None, OBSERVATION, ACTION, {"model": right}),
    }
    return {"model": model, "multiagent": {"policies": policies, "policy_mapping_fn": str}}


def randomise(trainer, config):
    rng, expected = np.random.RandomState(0), {}
    for policy_id in config.get("multiagent", {}).get("policies", ["default_policy"]):
        policy = trainer.get_policy(policy_id)
        for name, variable in policy._variables.variables.items():
            if variable.shape.as_list():
                variable.load(0.4 * rng.randn(*variable.shape.as_list()), policy._sess)
            expected[name] = policy._sess.run(variable)  # a shared one keeps its last value
        if "observation_filter" in config:
            scale = trainer.workers.local_worker().filters[policy_id]
            expected[f"ones, as filtered for {policy_id}"] = scale(np.ones(6), False)
    return expected


def learn_to_remember(trainer):
    for _ in range(40):
        if trainer.train()["episode_reward_mean"] > 2.6:
            break
    policy = trainer.get_policy()
    normalise = trainer.workers.local_worker().filters["default_policy"]

    def act(obs, state, action, reward):
        _, state, extra = policy.compute_single_action(normalise(obs, False), state, action, reward)
        return np.argmax(extra["behaviour_logits"]), state

    actions, mean_return = play(act, policy.get_initial_state())
    return {"actions": actions, "mean_return": mean_return}


def make(folder, name, algorithm, env, config):
    workers = int(HAS_LOCAL_MODE and algorithm in ASYNCHRONOUS)
    config = dict(SMALL[algorithm], num_workers=workers, **config)
    model = config["model"]["custom_model"]
    source = os.path.join(HERE, "curious.py" if model == "Curious" else "teammates.py")
    if model in SOURCES:
        source = os.path.join(GOLDEN, SOURCES[model], "before", "model.py")
    ModelCatalog.register_custom_model(model, runpy.run_path(source)[model])
    os.makedirs(folder, exist_ok=True)
    with open(os.path.join(folder, "params.json"), "w") as file:  # as Tune writes it
        json.dump(config, file, indent=2, sort_keys=True, default=str)
    with tempfile.TemporaryDirectory() as logs:
        trainer = get_agent_class(algorithm)(config, env, lambda c: NoopLogger(c, logs))
        if name == "memory":
            expected = learn_to_remember(trainer)
        else:
            train_once(trainer, algorithm)
            expected = randomise(trainer, config)
        shutil.copy(trainer.save(), os.path.join(folder, "checkpoint-1"))
        np.savez(os.path.join(folder, "expected.npz"), **expected)
        if name == "ppo" and ray.__version__ == "0.7.7":
            session = trainer.get_policy()._sess
            with session.graph.as_default():
                saver = tf.train.Saver(save_relative_paths=True)
                saver.save(session, os.path.join(folder, "saver", "model"), write_meta_graph=False)
        trainer.stop()


def train_once(trainer, algorithm):
    if HAS_LOCAL_MODE and algorithm not in ASYNCHRONOUS:
        trainer.train()
    else:
        worker = trainer.workers.local_worker() if hasattr(trainer, "workers") else None
        worker = worker or trainer.local_evaluator
        worker.learn_on_batch(worker.sample())
    # IMPALA's learner thread would go on changing the weights.
    for thread in threading.enumerate():
        if hasattr(thread, "inqueue"):
            thread.stopped = True
            thread.join(3)


def stay_in_this_process():
    """Old Ray's other processes each find their address by aiming at a public DNS server."""
    ray.services.get_node_ip_address = lambda *args: "127.0.0.1"
    if HAS_LOCAL_MODE:
        ray.init(local_mode=True)


def main(out, *names):
    stay_in_this_process()
    for name, case in cases().items():
        if name in names or not names:
            make(os.path.join(out, f"{ray.__version__}-{name}"), name, *case)


if __name__ == "__main__":
    main(*sys.argv[1:])
