"""The helper functions and action distributions that legacy models imported from RLlib."""

import copy
from typing import Any, Callable

import tensorflow.compat.v1 as tf

from rnn_migrate.proof.oracle import release


def normc_initializer(std: float = 1.0) -> Callable[..., Any]:
    def unit_columns(shape: Any, dtype: Any = None, partition_info: Any = None) -> Any:
        dimensions = [int(size) for size in shape]
        values = tf.random.normal(dimensions)
        return std * tf.math.l2_normalize(values, axis=0)

    return unit_columns


def get_activation_fn(name: Any, framework: str = "tf") -> Any:
    if release.version >= (0, 8, 0) and name in ("linear", None):
        return None
    return getattr(tf.nn, name)


def linear(x: Any, size: int, name: str, initializer: Any = None, bias_init: float = 0) -> Any:
    kernel = tf.get_variable(name + "/w", [x.shape[1], size], initializer=initializer)
    bias = tf.get_variable(name + "/b", [size], initializer=tf.constant_initializer(bias_init))
    return tf.matmul(x, kernel) + bias


def conv2d(
    x: Any,
    num_filters: int,
    name: str,
    filter_size: Any = (3, 3),
    stride: Any = (1, 1),
    pad: str = "SAME",
    dtype: Any = None,
    collections: Any = None,
) -> Any:
    shape = [*filter_size, int(x.shape[3]), num_filters]
    with tf.variable_scope(name):
        kernel = tf.get_variable("W", shape, dtype, tf.glorot_uniform_initializer())
        bias = tf.get_variable("b", [1, 1, 1, num_filters], initializer=tf.zeros_initializer())
        return tf.nn.conv2d(x, kernel, [1, *stride, 1], pad) + bias


def flatten(x: Any, framework: str = "tf") -> Any:
    return tf.reshape(x, [-1, x.shape[1:].num_elements()])


def add_time_dimension(
    padded_inputs: Any, seq_lens: Any = None, framework: str = "tf", max_seq_len: Any = None
) -> Any:
    rows = tf.shape(padded_inputs)[0]
    steps = max_seq_len if seq_lens is None else rows // tf.shape(seq_lens)[0]
    return tf.reshape(padded_inputs, [rows // steps, steps, *padded_inputs.shape.as_list()[1:]])


def explained_variance(y: Any, pred: Any) -> Any:
    unexplained = tf.math.reduce_variance(y - pred, 0) / tf.math.reduce_variance(y, 0)
    return tf.maximum(-1.0, 1 - unexplained)


class ActionDistribution:
    def __init__(self, inputs: Any, model: Any = None) -> None:
        self.inputs, self.model = inputs, model


class Categorical(ActionDistribution):
    def logp(self, x: Any) -> Any:
        labels = tf.cast(x, tf.int32)
        return -tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=self.inputs)

    def entropy(self) -> Any:
        return -self._expectation(tf.nn.log_softmax(self.inputs))

    def kl(self, other: "Categorical") -> Any:
        return self._expectation(tf.nn.log_softmax(self.inputs) - tf.nn.log_softmax(other.inputs))

    def sample(self) -> Any:
        return tf.random.categorical(self.inputs, 1)[:, 0]

    def _expectation(self, values: Any) -> Any:
        return tf.reduce_sum(tf.nn.softmax(self.inputs) * values, 1)


class DiagGaussian(ActionDistribution):
    def __init__(self, inputs: Any, model: Any = None) -> None:
        super().__init__(inputs, model)
        self.mean, self.log_std = tf.split(inputs, 2, axis=1)
        self.std = tf.exp(self.log_std)
        self._normal = tf.distributions.Normal(self.mean, self.std)

    def logp(self, x: Any) -> Any:
        return tf.reduce_sum(self._normal.log_prob(x), 1)

    def sample(self) -> Any:
        return self.mean + self.std * tf.random.normal(tf.shape(self.mean))


class SampleBatch(dict):
    CUR_OBS = OBS = "obs"
    NEXT_OBS = "new_obs"
    ACTIONS = "actions"
    REWARDS = "rewards"
    PREV_ACTIONS = "prev_actions"
    PREV_REWARDS = "prev_rewards"
    DONES = "dones"
    VF_PREDS = "vf_preds"
    ACTION_LOGP = "action_logp"
    ACTION_PROB = "action_prob"


class Postprocessing:
    ADVANTAGES = "advantages"
    VALUE_TARGETS = "value_targets"


def merge_dicts(base: Any, changes: Any) -> Any:
    merged = copy.deepcopy(base)
    for key, value in changes.items():
        is_nested = isinstance(merged.get(key), dict) and isinstance(value, dict)
        merged[key] = merge_dicts(merged[key], value) if is_nested else value
    return merged
