"""Holds the emitted `StockLSTM` to the numbers of RLlib's own `use_lstm` on Ray 0.7.7."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import tensorflow as tf
from ray.rllib.models import MODEL_DEFAULTS

from rnn_migrate.rules.project.emitted.stock_models import StockLSTM

RECORDED = np.load(Path(__file__).parents[3] / "golden/projects/stock_lstm.npz")
LAYERS = ("conv1", "conv2", "fc1", "fc2", "lstm", "action", "value_fc1", "value_fc2", "value")


def keras_lstm(kernel, bias):
    """TensorFlow 1 had one kernel, gates as i, c, f, o, and added the forget bias as it ran."""
    kernel, bias = (
        np.concatenate(np.take(np.split(w, 4, -1), [0, 2, 1, 3], 0), -1) for w in (kernel, bias)
    )
    return kernel[:-4], kernel[-4:], bias + np.repeat([0, 1, 0, 0], 4)


for case in ("shared", "previous", "image"):
    old = {key.partition("/")[2]: RECORDED[key] for key in RECORDED if key.startswith(case)}
    options = json.loads(str(old["options"]))
    config = MODEL_DEFAULTS | options | {"lstm_use_prev_action": case == "previous"}
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        space = gym.spaces.Box(-9, 9, old["obs"].shape[1:])
        model = StockLSTM(space, gym.spaces.Discrete(3), 3, config, "model")
        layers = {layer.name: layer for layer in model.base_model.layers}
        weights = [old[key] for key in sorted(old) if key.startswith("w")]
        for name in filter(layers.get, LAYERS):
            pair = weights.pop(0), weights.pop(0)
            values = keras_lstm(*pair) if name == "lstm" else pair
            for variable, value in zip(layers[name].weights, values, strict=True):
                session.run(variable.assign(value))
        assert not weights
        inputs = {key: tf.constant(old[key]) for key in ("obs", "prev_actions", "prev_rewards")}
        logits, after = model(inputs, list(map(tf.constant, old["state"])), tf.constant([3, 2]))
        found = session.run({"logits": logits, "values": model.value_function(), "after": after})
    print("CHECK", case, all(np.allclose(found[key], old[key], atol=1e-5) for key in found))
