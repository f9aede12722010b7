"""What old RLlib did before and after the user's hook."""

import numpy as np
import tensorflow as tf
from gymnasium import spaces
from ray.rllib.models.modelv2 import restore_original_dimensions
from ray.rllib.models.tf.tf_modelv2 import TFModelV2


class AppendLogStd(tf.keras.layers.Layer):
    """Appends a learned log-std that does not depend on the observation."""

    def build(self, shape):
        self.log_std = self.add_weight("log_std", shape[-1:], initializer="zeros")

    def call(self, mean):
        return tf.concat([mean, tf.zeros_like(mean) + self.log_std], 1)


def unencoded_space(obs_space):
    """A MultiDiscrete space itself, where RLlib gives the Box of its one-hot form."""
    original = getattr(obs_space, "original_space", None)
    return original if isinstance(original, spaces.MultiDiscrete) else obs_space


def unpack_observation(flat, obs_space):
    """Restores Dict and Tuple observations, and one-hot MultiDiscrete ones."""

    def decode(obs, space):
        if isinstance(space, spaces.Dict):
            return {key: decode(obs[key], part) for key, part in space.spaces.items()}
        if isinstance(space, spaces.Tuple):
            return [decode(obs[index], part) for index, part in enumerate(space.spaces)]
        if isinstance(space, spaces.MultiDiscrete):
            sizes = space.nvec.ravel()
            numbers = np.concatenate([np.arange(size) for size in sizes])
            decoder = np.repeat(np.eye(len(sizes)), sizes, axis=0) * numbers[:, None]
            return tf.reshape(tf.matmul(obs, decoder.astype(np.float32)), [-1, *space.shape])
        return obs

    original = getattr(obs_space, "original_space", None)
    return decode(restore_original_dimensions(flat, obs_space), original)


def flat_observation(flat, obs_space):
    """The flat observation with its MultiDiscrete parts as numbers, not one-hot."""

    def join(obs):
        if tf.is_tensor(obs):
            return obs
        parts = obs.values() if isinstance(obs, dict) else obs
        return tf.concat([tf.keras.layers.Flatten()(join(part)) for part in parts], 1)

    return join(unpack_observation(flat, obs_space))


def flat_actions(actions):
    """Joins a Tuple action, which `_disable_action_flattening` leaves in parts."""
    if not tf.nest.is_nested(actions):
        return actions
    parts = [tf.cast(part, tf.float32) for part in tf.nest.flatten(actions)]
    return tf.concat([tf.reshape(part, [tf.shape(part)[0], -1]) for part in parts], 1)


def distinct_variables(model, as_dict):
    """Each variable once. RLlib's own search goes by name and can miss one."""
    found = {}
    for part in tf.nest.flatten(list(vars(model).values())):
        if isinstance(part, TFModelV2):
            found.update((v.ref(), v) for v in part.variables())
        elif isinstance(part, (tf.Module, tf.Variable)):
            found.update((v.ref(), v) for v in getattr(part, "variables", [part]))
    named = {f"{index}.{v.name}": v for index, v in enumerate(found.values())}
    return named if as_dict else list(named.values())


class LossTensors:
    """The tensors in some attributes of a model, which may be missing or hold other things too."""

    def __init__(self, model, names, an_input):
        self.model, self.an_input = model, an_input
        values = {name: getattr(model, name, None) for name in names}
        self.held = {k: v for k, v in values.items() if any(map(tf.is_tensor, tf.nest.flatten(v)))}

    @property
    def tensors(self):
        """As outputs for Keras, to which even a constant must seem to come from an input."""
        found = filter(tf.is_tensor, tf.nest.flatten(self.held))
        return [tf.identity_n([x, self.an_input])[0] for x in found]

    @tensors.setter
    def tensors(self, values):
        given = iter(values)
        new = tf.nest.map_structure(lambda x: next(given) if tf.is_tensor(x) else x, self.held)
        vars(self.model).update(new)
