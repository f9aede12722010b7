"""Layers that are made again on each pass, on weights that the model keeps."""

import collections
import functools

import tensorflow as tf
from ray.rllib.models import ModelCatalog

from .scopes import current, new_model


def keeping_weights(method):
    """Lets the `shared` layers that `method` makes find the weights of its earlier calls."""

    @functools.wraps(method)
    def run(model, *args, **kwargs):
        weights = vars(model).setdefault("kept_weights", {})
        if getattr(current("names"), "weights", None) is weights:
            return method(model, *args, **kwargs)
        with new_model(tf.zeros([]), weights):
            return method(model, *args, **kwargs)

    return run


def make_loss_layers(model):
    """Runs `custom_loss` once on zeros, so that its weights are there to be loaded and saved."""
    dtype, shape = ModelCatalog.get_action_shape(model.action_space)
    obs, actions = tf.zeros([1, *model.obs_space.shape]), tf.zeros([1, *shape[1:]], dtype)
    batch = {"obs": obs, "prev_actions": actions, "prev_rewards": tf.zeros([1])}
    state = [tf.convert_to_tensor(part)[None] for part in model.get_initial_state()]
    logits, _ = model(batch, state, tf.ones([1], tf.int32))
    batch.update(new_obs=obs, actions=actions, dones=tf.zeros([1], tf.bool))
    batch.update(action_dist_inputs=logits, behaviour_logits=logits)
    model.custom_loss([tf.zeros([])], collections.defaultdict(lambda: tf.zeros([1]), batch))
