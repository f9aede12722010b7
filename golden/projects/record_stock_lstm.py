"""Writes stock_lstm.npz: what RLlib's own `use_lstm` network gives on Ray 0.7.7. No cluster."""

import json
from pathlib import Path

import gym
import numpy as np
import tensorflow as tf
from ray.rllib.models import MODEL_DEFAULTS, ModelCatalog

SMALL = {"use_lstm": True, "lstm_cell_size": 4, "fcnet_hiddens": [5, 3]}
CASES = {
    "shared": ((3,), {"vf_share_layers": True}),
    "previous": ((3,), {"vf_share_layers": False, "lstm_use_prev_action_reward": True}),
    "image": ((4, 4, 2), {"vf_share_layers": False, "conv_filters": [[3, [2, 2], 2], [5, [2, 2], 1]]}),
}
saved, rng = {}, np.random.RandomState(0)
for name, (shape, options) in CASES.items():
    with tf.Graph().as_default(), tf.Session() as session:
        spaces = gym.spaces.Box(-9, 9, shape), gym.spaces.Discrete(3)
        config = dict(MODEL_DEFAULTS, **SMALL, **options)
        model = ModelCatalog.get_model_v2(*spaces, 3, config, "tf")
        given = {
            "obs": rng.randn(6, *shape).astype(np.float32),
            "prev_actions": rng.randint(3, size=6),
            "prev_rewards": rng.randn(6).astype(np.float32),
        }
        state = rng.randn(2, 2, 4).astype(np.float32)
        inputs = dict({key: tf.constant(value) for key, value in given.items()}, is_training=False)
        logits, after = model(inputs, [tf.constant(part) for part in state], tf.constant([3, 2]))
        values = model.value_function()
        variables = tf.trainable_variables()
        used = [v for v, g in zip(variables, tf.gradients([logits, values], variables)) if g is not None]
        for index, variable in enumerate(used):
            weight = saved["{}/w{:02}".format(name, index)] = rng.randn(*variable.shape.as_list()) / 2
            variable.load(weight)
        found = dict(zip(("logits", "values", "after"), session.run([logits, values, after])))
        found.update(given, state=state, options=json.dumps(dict(SMALL, **options)))
        saved.update({"{}/{}".format(name, key): value for key, value in found.items()})
np.savez_compressed(str(Path(__file__).with_name("stock_lstm.npz")), **saved)
