"""Hooks whose spaces and options no scenario states, each with what a guess has to get right."""

import textwrap

HEAD = """\
import numpy as np
import tensorflow as tf
from ray.rllib.models import Model

dense, SIDE = tf.layers.dense, 9
SCALES = np.array([1, 2, 3] * 4 + [10], np.float32)


def tower(x, settings):
    for layer in settings["layers"]:
        x = dense(x, layer["units"], getattr(tf.nn, layer["activation"]))
    return x


class Agent(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        obs, custom = input_dict["obs"], options["custom_options"]
"""


def model(body):
    """`body` sets `x`, and may set `logits`."""
    body = textwrap.dedent(body).strip() + "\n"
    if "logits" not in body:
        body += "logits = dense(x, num_outputs)\n"
    return HEAD + textwrap.indent(body + "return logits, x\n", " " * 8)


# The body, and text that the setup's spaces and options must then hold.
HOOKS = {
    "reshape by a constant": (
        "x = tf.layers.flatten(tf.reshape(obs, [-1, SIDE, SIDE, 2]) * np.ones(2, 'f'))",
        "(162,)",
    ),
    "reshape of a computed tensor": (
        "x = tf.reduce_max(dense(tf.reshape(tf.tanh(obs), [-1, 3, 4]), 5), 1)",
        "(12,)",
    ),
    "reshape to a camera's frame": (
        "x = tf.reduce_mean(tf.reshape(obs, [-1, 240, 320, 2]), [1, 2])",
        "(153600,)",
    ),
    "slices": (
        "x = tf.concat([dense(obs[:, :10], 3), dense(obs[:, 10:25], 3), obs[:, 25:]], 1)",
        "(27,)",
    ),
    "column": ("x = dense(obs, 4) * obs[:, 17, None]", "(18,)"),
    "split by sizes": ("a, b = tf.split(obs * 2, [5, 9], 1)\nx = dense(a, 9) * b", "(14,)"),
    "split evenly": ("x = tf.add_n(tf.split(obs, 5, 1))", "(5,)"),
    "normalised by a table": ("x = obs / SCALES", "(13,)"),
    "tuple": ("seen, speed = obs\nx = dense(seen, 3) + dense(speed, 3)", "Tuple("),
    "nested dict": (
        """
        sensors = obs["sensors"]
        view = tf.layers.flatten(tf.layers.conv2d(sensors["front"] / 255, 2, 8, 4))
        x = tf.concat([view, sensors["joints"][1]], 1)
        """,
        "front=Box(0, 255, (11, 11, 3))",
    ),
    "any dict": ("x = tf.concat(list(obs.values()), 1)", "Dict("),
    "large image": (
        """
        for size, stride in ((8, 4), (4, 2), (3, 1)):
            obs = tf.layers.conv2d(obs, 4, size, stride)
        x = tf.layers.flatten(obs)
        """,
        "(42, 42, 3)",
    ),
    "board of a fixed size": (
        """
        x = tf.layers.conv2d(tf.expand_dims(obs, 3), 2, 3, padding="same")
        x = tf.reshape(x, [-1, 2 * 19 * 19])
        """,
        "(19, 19)",
    ),
    "mask and a fixed head": (
        "x = obs['seen']\nlogits = dense(x, 7) + tf.maximum(tf.log(obs['allowed']), -1e9)",
        "Discrete(7)",
    ),
    "embedded actions": (
        """
        x = dense(obs["cart"], 2)
        logits = tf.reduce_sum(obs["avail_actions"] * x[:, None], 2) + tf.log(obs["action_mask"])
        """,
        "avail_actions=Box(-1, 1, (4, 2))",
    ),
    "words": (
        """
        table = tf.get_variable("table", [custom["vocabulary"], 3])
        x = tf.reduce_mean(tf.nn.embedding_lookup(table, tf.cast(obs["text"], tf.int32)), 1)
        """,
        "int32",
    ),
    "continuous actions": (
        """
        x = tf.concat([obs, input_dict["prev_actions"]], 1)
        """,
        "action Box(",
    ),
    "options in a helper": ("x = tower(obs, custom['encoder'])", "'units': 8"),
    "options as lists": (
        """
        for n, (width, size, stride) in enumerate(custom["stages"]):
            obs = tf.layers.conv2d(obs, width, size, stride, custom["padding"][n])
        x = dense(tf.layers.flatten(obs), custom["head"][-1])
        """,
        "[8, 8, 1]",
    ),
    "option as a choice": (
        """
        if custom["pooling"] == "mean":
            x = tf.reduce_mean(dense(obs, 3), 1)
        """,
        "'mean'",
    ),
    "options by computed keys": (
        "x = tf.concat([dense(obs, custom[side + '_units']) for side in ('left', 'right')], 1)",
        "right_units",
    ),
}

ENVIRONMENT = """\
import gym
import numpy as np
from gym import spaces
import a_simulator_that_is_not_installed
from sizes import BEAMS


class Maze(gym.Env):
    MOVES = ["north", "south", "east"]

    def __init__(self, config, side=5):
        self.side = config.get("side", side)
        limit = np.array([2.5, np.finfo(np.float32).max])
        self.action_space = spaces.Discrete(len(self.MOVES))
        self.observation_space = spaces.Dict({
            "walls": spaces.Box(0, config["kinds"], (self.side, self.side + 1), dtype=np.uint8),
            "lidar": spaces.Box(np.zeros(BEAMS * 2), np.ones(BEAMS * 2)),
            "speed": spaces.Box(-limit, limit, dtype=np.float32),
            "sound": a_simulator_that_is_not_installed.space(),
        })
"""
