"""Old RLlib's own networks, nested and subclassed."""
import collections
import types

import numpy as np
import tensorflow as tf
from gymnasium import spaces
from ray.rllib.models.modelv2 import restore_original_dimensions
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.models.tf.tf_modelv2 import TFModelV2
from ray.rllib.models.utils import get_activation_fn
from ray.rllib.policy.rnn_sequencing import add_time_dimension
from ray.rllib.policy.view_requirement import ViewRequirement


class AppendLogStd(tf.keras.layers.Layer):
    """Appends a learned log-std that does not depend on the observation."""

    def build(self, shape):
        self.log_std = self.add_weight("log_std", shape[-1:], initializer="zeros")

    def call(self, mean):
        return tf.concat([mean, tf.zeros_like(mean) + self.log_std], 1)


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


def numbered(name):
    """Keras needs each layer's name to be unique, where TensorFlow 1 had scopes."""
    return name and name + "__" + str(tf.keras.backend.get_uid(name))


def new_layer(layer_class, *args, name, **kwargs):
    return layer_class(*args, name=numbered(name), **kwargs)


Network = collections.namedtuple("Network", ["outputs", "last_layer"])


def fully_connected_layers(inputs, num_outputs, options, make=None, scope=""):
    """The outputs and last hidden layer of old RLlib's FullyConnectedNetwork."""

    def dense(x, size, activation, spread, name):
        settings = {"kernel_initializer": normc_initializer(spread), "name": scope + name}
        if make:
            return make(tf.keras.layers.Dense, size, activation, **settings)(x)
        return tf.keras.layers.Dense(size, activation, **settings)(x)

    activation = get_activation_fn(options["fcnet_activation"])
    sizes = options["fcnet_hiddens"]
    hidden = tf.keras.layers.Flatten()(inputs) if len(inputs.shape) > 2 else inputs
    for number, size in enumerate(sizes, 1):
        hidden = dense(hidden, size, activation, 1.0, f"fc{number}")
    return Network(dense(hidden, num_outputs, None, 0.01, "fc_out"), hidden)


def default_conv_filters(shape):
    """The [filters, kernel, stride] rows that old RLlib chose for an image shape."""
    first = {(84, 84): [16, [8, 8], 4], (42, 42): [16, [4, 4], 2]}.get(tuple(shape)[:-1])
    if first is None:
        raise ValueError(f"Set conv_filters: images of shape {shape} have no default.")
    return [first, [32, [4, 4], 2], [256, [11, 11], 1]]


def vision_layers(inputs, num_outputs, options, make=None):
    """Returns the outputs and last hidden layer of old RLlib's VisionNetwork."""

    def conv(x, name, *args, **kwargs):
        if make:
            return make(tf.keras.layers.Conv2D, *args, name=name, **kwargs)(x)
        return tf.keras.layers.Conv2D(*args, name=name, **kwargs)(x)

    activation = get_activation_fn(options["conv_activation"])
    filters = options.get("conv_filters") or default_conv_filters(inputs.shape.as_list()[1:])
    *early, (size, *window) = filters
    hidden, flatten = inputs, tf.keras.layers.Flatten
    for number, row in enumerate(early, 1):
        hidden = conv(hidden, f"conv{number}", *row, padding="same", activation=activation)
    hidden = conv(hidden, "fc1", size, *window, activation=activation)
    return Network(flatten()(conv(hidden, "fc2", num_outputs, 1)), flatten()(hidden))


def lstm_layers(model, input_dict, num_outputs, options):
    """Returns the outputs and last layer of old RLlib's LSTM, and puts its state on `model`."""
    features, units = input_dict["obs"], options["lstm_cell_size"]
    if options.get("lstm_use_prev_action"):
        previous = [
            tf.cast(input_dict[key], tf.float32) for key in ("prev_actions", "prev_rewards")
        ]
        features = tf.concat([features, *map(tf.keras.layers.Flatten(), previous)], 1)
    steps = add_time_dimension(features, seq_lens=model.seq_lens)
    model.state_init = [np.zeros(units, np.float32) for _ in "ch"]
    model.state_in = [tf.keras.Input((units,)) for _ in "ch"]
    outputs, h, c = tf.keras.layers.LSTM(
        units,
        recurrent_initializer="glorot_uniform",
        return_sequences=True,
        return_state=True,
        zero_output_for_mask=True,
        name=numbered("lstm"),
    )(
        steps,
        mask=tf.sequence_mask(model.seq_lens, tf.shape(steps)[1]),
        initial_state=model.state_in[::-1],
    )
    model.state_out = [c, h]
    features = tf.reshape(outputs, [-1, units])
    head = tf.keras.layers.Dense(
        num_outputs, kernel_initializer=normc_initializer(0.01), name=numbered("action")
    )
    return head(features), features


def nested_network(layers, input_dict, num_outputs, options, make=new_layer):
    """Builds one of the networks above as a model of its own, so with its own log-std."""
    if not options.get("free_log_std"):
        return Network(*layers(input_dict["obs"], num_outputs, options, make))
    mean, last_layer = layers(input_dict["obs"], num_outputs // 2, options, make)
    return Network(make(AppendLogStd, name="log_std")(mean), last_layer)


def nested_model(
    cls,
    input_dict,
    obs_space,
    action_space,
    num_outputs,
    options,
    seq_lens=None,
    **kwargs,
):
    """Builds a migrated class's layers, and no Keras model. `flat` takes the bare tensor."""
    model = cls.__new__(cls)
    model.input_dict, model.num_outputs, model.model_config = input_dict, num_outputs, options
    model.obs_space, model.action_space = obs_space, action_space
    model.seq_lens, model.state_init, model.state_in, model.state_out = seq_lens, [], [], []

    def layers(obs, width, options, make):
        if isinstance(getattr(obs_space, "original_space", None), (spaces.Dict, spaces.Tuple)):
            obs = unpack_observation(obs, obs_space)
        return model._build_network({**input_dict, "obs": obs}, width, options)

    built = nested_network(layers, input_dict, num_outputs, options, **kwargs)
    state = {key: getattr(model, key) for key in ("state_init", "state_in", "state_out")}
    return types.SimpleNamespace(**built._asdict(), **state)


class FeedForwardModel(TFModelV2):
    """The inputs, heads and RLlib methods around a network without state."""

    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        needed = {"free_log_std": False, "use_lstm": False, "vf_share_layers": True}
        if any(model_config[key] != value for key, value in needed.items()):
            raise ValueError(f"This model needs {needed}.")
        obs = tf.keras.Input(obs_space.shape, name="obs")

        outputs, features = self._build_network(
            {"obs": restore_original_dimensions(obs, obs_space)}, num_outputs, model_config)
        values = tf.keras.layers.Dense(
            1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
        self.base_model = tf.keras.Model(obs, [outputs, values])

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value_out = self.base_model(
            tf.reshape(input_dict["obs_flat"], [-1, *self.obs_space.shape]))
        return outputs, state

    def value_function(self):
        return tf.reshape(self._value_out, [-1])


class FeedForwardModel2(TFModelV2):
    """The inputs, heads and RLlib methods around a network without state."""

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value_out = self.base_model(input_dict["obs"])
        return outputs, state

    def value_function(self):
        return tf.reshape(self._value_out, [-1])


class Masked(FeedForwardModel):
    def _build_network(self, input_dict, num_outputs, options):
        obs = input_dict["obs"]
        self.inner = nested_network(
            fully_connected_layers, {"obs": obs["seen"]}, num_outputs, options)
        return self.inner.outputs + tf.math.log(obs["legal"]), self.inner.last_layer


class Scaled(FeedForwardModel2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        if not model_config["free_log_std"] or model_config["use_lstm"]:
            raise ValueError("This model needs free_log_std=True and use_lstm=False.")
        obs = tf.keras.Input(obs_space.shape, name="obs")

        outputs, features = self._build_network(obs, num_outputs // 2, model_config)
        outputs = AppendLogStd(name="log_std")(outputs)
        if model_config["vf_share_layers"]:
            values = tf.keras.layers.Dense(
                1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
        else:
            options = {**model_config, "free_log_std": False, "use_lstm": False}
            values, _ = self._build_network(obs, 1, options)
        self.base_model = tf.keras.Model(obs, [outputs, values])

    def _build_network(self, inputs, num_outputs, options):
        return fully_connected_layers(inputs / 2, num_outputs, options, make=new_layer)


class Eyes(FeedForwardModel2):
    """The stock network under a name of its own."""

    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        if model_config["free_log_std"] or model_config["use_lstm"]:
            raise ValueError("This model needs free_log_std=False and use_lstm=False.")
        obs = tf.keras.Input(obs_space.shape, name="obs")

        outputs, features = self._build_network({"obs": obs}, num_outputs, model_config)
        if model_config["vf_share_layers"]:
            values = tf.keras.layers.Dense(
                1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
        else:
            values, _ = self._build_network({"obs": obs}, 1, model_config)
        self.base_model = tf.keras.Model(obs, [outputs, values])

    def _build_network(self, input_dict, num_outputs, options):
        return vision_layers(input_dict["obs"], num_outputs, options, new_layer)


class Memory(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        inputs = tf.keras.Input((None, int(np.prod(obs_space.shape))), name="inputs")
        prev_actions = tf.keras.Input(action_space.shape, dtype=tf.int64, name="prev_actions")
        prev_rewards = tf.keras.Input((), name="prev_rewards")
        self.seq_lens = tf.keras.Input((), dtype=tf.int32, name="seq_lens")
        obs = tf.reshape(inputs, [-1, *obs_space.shape])

        logits, features = self._build_network(
            {"obs": obs, "prev_actions": prev_actions, "prev_rewards": prev_rewards}, num_outputs,
            model_config)
        values = tf.keras.layers.Dense(
            1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)

        self.rnn_model = tf.keras.Model(
            [inputs, prev_actions, prev_rewards, self.seq_lens, *self.state_in],
            [logits, values, *self.state_out])
        self.view_requirements["prev_actions"] = ViewRequirement("actions", action_space, shift=-1)
        self.view_requirements["prev_rewards"] = ViewRequirement("rewards", shift=-1)

    def _build_network(self, input_dict, num_outputs, options):
        encoded = tf.keras.layers.Dense(3, activation=tf.nn.tanh)(input_dict["obs"])
        return lstm_layers(self, dict(input_dict, obs=encoded), num_outputs, options)

    def forward(self, input_dict, state, seq_lens):
        self._extra_inputs = [input_dict["prev_actions"], input_dict["prev_rewards"]]
        return super().forward(input_dict, state, seq_lens)

    def forward_rnn(self, inputs, state, seq_lens):
        logits, self._value_out, *state = self.rnn_model(
            [inputs, *self._extra_inputs, seq_lens, *state])
        return add_time_dimension(logits, seq_lens=seq_lens), state

    def get_initial_state(self):
        return self.state_init

    def value_function(self):
        return tf.reshape(self._value_out, [-1])


class Halves(FeedForwardModel):
    """Builds one of the user's own models on each half of the observation."""

    def _build_network(self, input_dict, num_outputs, options):
        parts = []
        for index, half in enumerate(tf.split(input_dict["obs"], 2, 1)):
            with tf.name_scope("half{}".format(index)):
                obs = {"seen": half, "legal": tf.exp(half)}
                parts.append(nested_model(
                    Masked, {"obs": obs}, None, self.action_space, num_outputs, options))
        return parts[0].outputs - parts[1].outputs, parts[1].last_layer
