import gym
import numpy as np
import ray
import tensorflow as tf
from ray.rllib.models import Model, ModelCatalog
from ray.tune import Experiment, register_env, run_experiments

flags = tf.app.flags
flags.DEFINE_integer("batch", 40, "steps in a batch")
flags.DEFINE_string("algorithm", "PPO", "what to run")
FLAGS = flags.FLAGS


class NoVelocity(gym.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.observation_space = gym.spaces.Box(-5, 5, (1,), np.float32)

    def observation(self, obs):
        return obs[:1]


class Small(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        h = tf.layers.dense(input_dict["obs"], options["custom_options"]["units"], tf.nn.relu)
        return tf.layers.dense(h, num_outputs), h


def main(unused_argv):
    ray.init()
    register_env("blind", lambda _: NoVelocity(gym.make("MountainCar-v0")))
    ModelCatalog.register_custom_model("small", Small)
    experiment = Experiment(
        name="blind",
        run=FLAGS.algorithm,
        stop={"timesteps_total": 2 * FLAGS.batch},
        checkpoint_freq=1,
        config={
            "env": "blind",
            "horizon": 10,
            "num_workers": 0,
            "sample_batch_size": FLAGS.batch // 2,
            "train_batch_size": FLAGS.batch,
            "sgd_minibatch_size": 20,
            "num_sgd_iter": 1,
            "model": {"custom_model": "small", "use_lstm": True, "lstm_cell_size": 4,
                      "custom_options": {"units": 4}},
        })
    trials = run_experiments([experiment], verbose=0)
    for trial in trials:
        r = trial.last_result
        print("CHECK", r["training_iteration"], float(r["episode_reward_mean"]), r["done"])


if __name__ == "__main__":
    main(FLAGS(["train"]))
