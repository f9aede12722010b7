"""RLlib's own networks as they were, where today's RLlib would build other ones."""

import numpy as np
from gymnasium import spaces
from ray.rllib.models.preprocessors import get_preprocessor
from ray.rllib.models.tf.fcnet import FullyConnectedNetwork
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.models.tf.tf_modelv2 import TFModelV2
from ray.rllib.models.tf.visionnet import VisionNetwork
from ray.rllib.models.torch import fcnet, visionnet
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from ray.rllib.models.utils import get_activation_fn
from ray.rllib.policy.rnn_sequencing import add_time_dimension
from ray.rllib.policy.view_requirement import ViewRequirement
from ray.rllib.utils.framework import try_import_tf, try_import_torch
from ray.rllib.utils.spaces.space_utils import flatten_space

tf = try_import_tf()[1]
torch = try_import_torch()[0]
nn = try_import_torch()[1]


def _choices(obs_space):
    """The start and end of each one-hot in the flat observation that was once a single number."""
    start = 0
    for leaf in flatten_space(getattr(obs_space, "original_space", obs_space)):
        if isinstance(leaf, spaces.MultiDiscrete):
            for size in leaf.nvec.ravel().tolist():
                yield start, (start := start + size)
        else:
            start += get_preprocessor(leaf)(leaf).size


def _with_indices(flat, choices):
    """The columns of a flat batch, with each of these one-hots as its index."""
    ends = [0, *(end for _, end in choices)]
    for before, (start, end) in zip(ends, choices, strict=False):
        yield flat[:, before:start]
        yield sum(index * flat[:, at : at + 1] for index, at in enumerate(range(start, end)))
    yield flat[:, ends[-1] :]


class OldChoiceOfNetwork:
    """A lone image gets convolutions. All else is one vector, with a MultiDiscrete as indices."""

    def build(self, dense, vision):
        shape, self.choices = self.obs_space.shape, list(_choices(self.obs_space))
        if len(shape) < 3:
            shape = (int(np.prod(shape)) - sum(end - start - 1 for start, end in self.choices),)
        self.network = (dense if len(shape) < 3 else vision)(
            spaces.Box(-np.inf, np.inf, shape),
            self.action_space,
            self.num_outputs,
            self.model_config,
            self.name,
        )
        self.num_outputs = self.network.num_outputs

    def forward(self, input_dict, state, seq_lens):
        flat = self.joined(_with_indices(input_dict["obs_flat"], self.choices))
        return self.network.forward({"obs": input_dict["obs"], "obs_flat": flat}, state, seq_lens)

    def value_function(self):
        return self.network.value_function()


class StockNetwork(OldChoiceOfNetwork, TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        self.build(FullyConnectedNetwork, VisionNetwork)

    def joined(self, columns):
        return tf.concat(list(columns), 1)


class TorchStockNetwork(OldChoiceOfNetwork, TorchModelV2, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        self.build(fcnet.FullyConnectedNetwork, visionnet.VisionNetwork)

    def joined(self, columns):
        return torch.cat(list(columns), 1)


def _with_models(config, env, variants):
    """With the `variants` of each model config that names no custom model."""
    given = config.get("model", {})
    models = [
        variant
        for model in given.get("grid_search", [given])
        for variant in ([model] if model.get("custom_model") else variants(model))
    ]
    model = {"grid_search": models} if len(models) > 1 else models[0]
    return {**config, "model": model, **({"env": env} if env else {})}


def with_stock_network(config, env=None):
    """Today's RLlib one-hots a MultiDiscrete, and gives each array in an observation a network."""
    network = TorchStockNetwork if config["framework"] == "torch" else StockNetwork

    return _with_models(config, env, lambda model: [{**model, "custom_model": network}])


# Channels, kernel and stride of each layer, by the size of the image.
DEFAULT_FILTERS = {
    (84, 84): [[16, [8, 8], 4], [32, [4, 4], 2], [256, [11, 11], 1]],
    (42, 42): [[16, [4, 4], 2], [32, [4, 4], 2], [256, [11, 11], 1]],
}


def _dense(units, name, scale=1.0, activation=None):
    initializer = normc_initializer(scale)
    return tf.keras.layers.Dense(units, activation, kernel_initializer=initializer, name=name)


def _features(obs, options, prefix=""):
    if len(obs.shape) < 4:
        obs = tf.keras.layers.Flatten()(obs)
        activation = get_activation_fn(options["fcnet_activation"])
        for index, size in enumerate(options["fcnet_hiddens"], 1):
            obs = _dense(size, f"{prefix}fc{index}", activation=activation)(obs)
        return obs
    filters = options["conv_filters"] or DEFAULT_FILTERS[tuple(obs.shape[1:3])]
    activation = get_activation_fn(options["conv_activation"])
    for index, (size, kernel, stride) in enumerate(filters, 1):
        padding = "valid" if index == len(filters) else "same"
        obs = tf.keras.layers.Conv2D(
            size, kernel, stride, padding, activation=activation, name=f"{prefix}conv{index}"
        )(obs)
    return tf.keras.layers.Flatten()(obs)


class FreeLogStd(tf.keras.layers.Layer):
    def build(self, shape):
        self.log_std = self.add_weight("log_std", shape[-1:], initializer="zeros")

    def call(self, mean):
        return tf.concat([mean, tf.zeros_like(mean) + self.log_std], 1)


class StockLSTM(RecurrentNetwork):
    """As from Ray 0.7.3 to 0.8.5, where a separate value network read the policy's features."""

    values_read_features = True

    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        if model_config["no_final_linear"]:
            raise ValueError("StockLSTM does not build the network of `no_final_linear`.")
        self.units = model_config["lstm_cell_size"]
        inputs = tf.keras.Input((None, int(np.prod(obs_space.shape))), name="inputs")
        seq_lens = tf.keras.Input((), dtype=tf.int32, name="seq_lens")
        c_in = tf.keras.Input((self.units,), name="c_in")
        h_in = tf.keras.Input((self.units,), name="h_in")
        obs = tf.reshape(inputs, [-1, *obs_space.shape])
        if choices := list(_choices(obs_space)):
            obs = tf.concat(list(_with_indices(obs, choices)), 1)
        joined = features = _features(obs, model_config)

        previous = []
        if model_config["lstm_use_prev_action"]:
            # The action goes in as plain numbers; today's wrapper would one-hot it.
            previous = [tf.keras.Input((int(np.prod(action_space.shape)) + 1,), name="previous")]
            joined = tf.concat([features, *previous], 1)
            self.view_requirements["prev_actions"] = ViewRequirement(
                "actions", action_space, shift=-1
            )
            self.view_requirements["prev_rewards"] = ViewRequirement("rewards", shift=-1)

        steps = add_time_dimension(joined, seq_lens=seq_lens)
        lstm = tf.keras.layers.LSTM(
            self.units,
            recurrent_initializer="glorot_uniform",
            return_sequences=True,
            return_state=True,
            zero_output_for_mask=True,
            name="lstm",
        )
        mask = tf.sequence_mask(seq_lens, tf.shape(steps)[1])
        outputs, h, c = lstm(steps, mask=mask, initial_state=[h_in, c_in])
        memory = tf.reshape(outputs, [-1, self.units])
        if model_config["free_log_std"]:
            logits = FreeLogStd(name="log_std")(_dense(num_outputs // 2, "action", 0.01)(memory))
        else:
            logits = _dense(num_outputs, "action", 0.01)(memory)

        if model_config["vf_share_layers"]:
            values = _dense(1, "value")(memory)
        else:
            read = features if self.values_read_features else obs
            values = _dense(1, "value", 0.01)(_features(read, model_config, "value_"))
        self.base_model = tf.keras.Model(
            [inputs, *previous, seq_lens, c_in, h_in], [logits, values, c, h]
        )

    def forward(self, input_dict, state, seq_lens):
        self._previous = []
        if self.model_config["lstm_use_prev_action"]:
            rewards = tf.reshape(tf.cast(input_dict["prev_rewards"], tf.float32), [-1, 1])
            actions = tf.cast(input_dict["prev_actions"], tf.float32)
            actions = tf.reshape(actions, [-1, int(np.prod(self.action_space.shape))])
            self._previous = [tf.concat([actions, rewards], 1)]
        return super().forward(input_dict, state, seq_lens)

    def forward_rnn(self, inputs, state, seq_lens):
        inputs = tf.cast(inputs, tf.float32)
        logits, self._values, *state = self.base_model([inputs, *self._previous, seq_lens, *state])
        return add_time_dimension(logits, seq_lens=seq_lens), state

    def get_initial_state(self):
        return [np.zeros(self.units, np.float32) for _ in range(2)]

    def value_function(self):
        return tf.reshape(self._values, [-1])


class EarlyStockLSTM(StockLSTM):
    """As up to Ray 0.7.2, where a separate value network read the observation."""

    values_read_features = False


def with_stock_lstm(config, env=None, network=StockLSTM):
    """Where `use_lstm` turns out to be on, this names the network that it built."""

    def variants(model):
        flags = model.get("use_lstm")
        for is_on in flags["grid_search"] if isinstance(flags, dict) else [flags]:
            yield {**model, "use_lstm": False, "custom_model": network if is_on else None}

    return _with_models(config, env, variants)


def with_early_stock_lstm(config, env=None):
    return with_stock_lstm(config, env, EarlyStockLSTM)
