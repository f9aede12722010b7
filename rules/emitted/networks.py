"""The networks that old RLlib shipped, for models that nest or extend them."""

import collections
import types

import numpy as np
import tensorflow as tf
from gymnasium import spaces
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.utils import get_activation_fn
from ray.rllib.policy.rnn_sequencing import add_time_dimension

from .heads import AppendLogStd, unpack_observation
from .names import new_layer, numbered
from .tensors import in_turn, sonnet_weights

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
        if options.get("no_final_linear") and number == len(sizes):
            hidden = dense(hidden, num_outputs, activation, 1.0, "fc_out")
            return Network(hidden, hidden)
        hidden = dense(hidden, size, activation, 1.0, f"fc{number}")
    return Network(dense(hidden, num_outputs, None, 0.01, "fc_out"), hidden)


def default_conv_filters(shape):
    """The [filters, kernel, stride] rows that old RLlib chose for an image shape."""
    first = {(84, 84): [16, [8, 8], 4], (42, 42): [16, [4, 4], 2]}.get(tuple(shape)[:-1])
    if first is None:
        raise ValueError(f"Set conv_filters: images of shape {shape} have no default.")
    return [first, [32, [4, 4], 2], [256, [11, 11], 1]]


def vision_layers(inputs, num_outputs, options, make=None, scope=""):
    """Returns the outputs and last hidden layer of old RLlib's VisionNetwork."""

    def conv(x, name, *args, **kwargs):
        if make:
            return make(tf.keras.layers.Conv2D, *args, name=scope + name, **kwargs)(x)
        return tf.keras.layers.Conv2D(*args, name=scope + name, **kwargs)(x)

    activation = get_activation_fn(options["conv_activation"])
    filters = options.get("conv_filters") or default_conv_filters(inputs.shape.as_list()[1:])
    *early, (size, *window) = filters
    hidden, flatten = inputs, tf.keras.layers.Flatten
    for number, row in enumerate(early, 1):
        hidden = conv(hidden, f"conv{number}", *row, padding="same", activation=activation)
    if options.get("no_final_linear"):
        outputs = flatten()(conv(hidden, "fc_out", num_outputs, *window, activation=activation))
        return Network(outputs, outputs)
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


def nested_lstm(input_dict, num_outputs, options, seq_lens):
    """Builds old RLlib's LSTM as a model of its own, with its own state and log-std."""
    lstm, free_log_std = types.SimpleNamespace(seq_lens=seq_lens), options.get("free_log_std")
    width = num_outputs // 2 if free_log_std else num_outputs
    lstm.outputs, lstm.last_layer = lstm_layers(lstm, input_dict, width, options)
    if free_log_std:
        lstm.outputs = AppendLogStd(name=numbered("log_std"))(lstm.outputs)
    return lstm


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
    flat=None,
    seq_lens=None,
    **kwargs,
):
    """Builds a migrated class's layers, and no Keras model. `flat` takes the bare tensor."""
    model = cls.__new__(cls)
    model.input_dict, model.num_outputs, model.model_config = input_dict, num_outputs, options
    model.obs_space, model.action_space = obs_space, action_space
    model.seq_lens, model.state_init, model.state_in, model.state_out = seq_lens, [], [], []

    def layers(obs, width, options, make):
        if flat:
            return flat(model, obs, width, options)
        if isinstance(getattr(obs_space, "original_space", None), (spaces.Dict, spaces.Tuple)):
            obs = unpack_observation(obs, obs_space)
        return model._build_network({**input_dict, "obs": obs}, width, options)

    built = nested_network(layers, input_dict, num_outputs, options, **kwargs)
    state = {key: getattr(model, key) for key in ("state_init", "state_in", "state_out")}
    return types.SimpleNamespace(**built._asdict(), **state)


def mlp(
    output_sizes,
    activation=tf.nn.relu,
    activate_final=False,
    use_bias=True,
    name="mlp",
    make=new_layer,
    **kwargs,
):
    """Dense layers in a row, as one function. `kwargs` are initializers and regularizers."""
    layers, sizes = [], list(output_sizes)
    for index, size in enumerate(sizes):
        own = activation if activate_final or index + 1 < len(sizes) else None
        settings = {"name": f"{name}/linear_{index}", **sonnet_weights(**kwargs)}
        layers.append(make(tf.keras.layers.Dense, size, own, use_bias, **settings))
    return in_turn(layers)


def conv_net(
    output_channels,
    kernel_shapes,
    strides,
    paddings,
    rates=(1,),
    activation=tf.nn.relu,
    activate_final=False,
    use_bias=True,
    name="conv_net_2d",
    make=new_layer,
    **kwargs,
):
    """Convolutions in a row, as one function. A setting with one entry holds for all of them."""
    layers, sizes = [], list(output_channels)

    def entry(values, index):
        values = [values] if isinstance(values, bool) else list(values)
        return values[index if len(values) > 1 else 0]

    for index, size in enumerate(sizes):
        layer = make(
            tf.keras.layers.Conv2D,
            size,
            *(entry(values, index) for values in (kernel_shapes, strides, paddings)),
            dilation_rate=entry(rates, index),
            activation=activation if activate_final or index + 1 < len(sizes) else None,
            use_bias=entry(use_bias, index),
            name=f"{name}/conv_2d_{index}",
            **sonnet_weights(**kwargs),
        )
        layers.append(layer)
    return in_turn(layers)
