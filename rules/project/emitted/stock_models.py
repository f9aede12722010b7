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
from ray.rllib.policy.sample_batch import SampleBatch
from ray.rllib.policy.view_requirement import ViewRequirement
from ray.rllib.utils.framework import try_import_tf, try_import_torch
from ray.rllib.utils.spaces.space_utils import flatten_space
from ray.tune.registry import RLLIB_MODEL, _global_registry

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


def _has_choices(obs_space):
    leaves = flatten_space(getattr(obs_space, "original_space", obs_space))
    return any(isinstance(leaf, spaces.MultiDiscrete) for leaf in leaves)


class OldChoiceOfNetwork:
    """A lone image gets convolutions, and all else is one vector."""

    def build(self, dense, vision):
        if _has_choices(self.obs_space):
            raise ValueError("RLlib now one-hots a MultiDiscrete: make that observation a Box.")
        shape = self.obs_space.shape
        self.network = (dense if len(shape) < 3 else vision)(
            spaces.Box(-np.inf, np.inf, shape),
            self.action_space,
            self.num_outputs,
            self.model_config,
            self.name,
        )
        self.num_outputs = self.network.num_outputs

    def forward(self, input_dict, state, seq_lens):
        return self.network.forward(input_dict, state, seq_lens)

    def value_function(self):
        return self.network.value_function()


class StockNetwork(OldChoiceOfNetwork, TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        self.build(FullyConnectedNetwork, VisionNetwork)


class TorchStockNetwork(OldChoiceOfNetwork, TorchModelV2, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        self.build(fcnet.FullyConnectedNetwork, visionnet.VisionNetwork)


def _with_models(config, env, variants):
    given = config.get("model", {})
    models = [variant for model in given.get("grid_search", [given]) for variant in variants(model)]
    model = {"grid_search": models} if len(models) > 1 else models[0]
    return {**config, "model": model, **({"env": env} if env else {})}


def with_stock_network(config, env=None):
    """Today's RLlib gives each array in an observation a network of its own."""
    network = TorchStockNetwork if config["framework"] == "torch" else StockNetwork

    return _with_models(
        config, env, lambda model: [{**model, "custom_model": model.get("custom_model") or network}]
    )


def _as_indices(space):
    """With a Box in the place of each MultiDiscrete, which RLlib then takes as it is."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _as_indices(part)) for key, part in space.items()])
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(map(_as_indices, space))
    if isinstance(space, spaces.MultiDiscrete):
        box = spaces.Box(0, space.nvec - 1, space.shape)
        box.nvec = space.nvec
        return box
    return space


def _reading_indices(model_class):
    class ReadsIndices(model_class):
        def __init__(self, obs_space, *args, **kwargs):
            choices, as_it_was = list(_choices(obs_space)), obs_space
            if choices:
                raw = _as_indices(obs_space.original_space)
                as_it_was = get_preprocessor(raw)(raw).observation_space
            super().__init__(as_it_was, *args, **kwargs)
            self._one_hots, self.view_requirements["obs"].space = choices, obs_space

        def __call__(self, input_dict, state=None, seq_lens=None):
            if self._one_hots:
                is_batch = isinstance(input_dict, SampleBatch)
                input_dict = input_dict.copy(shallow=True) if is_batch else dict(input_dict)
                joined = torch.cat if self.framework == "torch" else tf.concat
                columns = _with_indices(input_dict["obs"], self._one_hots)
                input_dict["obs"] = joined(list(columns), 1)
            return super().__call__(input_dict, state, seq_lens)

    return ReadsIndices


def with_index_inputs(config, env=None):
    """Models get a MultiDiscrete as they did, where today's RLlib gives them one-hots."""

    def variants(model):
        custom = model.get("custom_model")
        if isinstance(custom, str) and _global_registry.contains(RLLIB_MODEL, custom):
            custom = _global_registry.get(RLLIB_MODEL, custom)
        is_class = isinstance(custom, type)
        return [{**model, "custom_model": _reading_indices(custom)} if is_class else model]

    agents = config.get("multiagent", {})
    policies = {
        name: (*spec[:3], _with_models(spec[3], None, variants))
        for name, spec in agents.get("policies", {}).items()
    }
    config = {**config, "multiagent": {**agents, "policies": policies}} if policies else config
    return _with_models(config, env, variants)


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


def _with_lstm(config, env, recurrent):
    """`recurrent` gives the model that stands for a custom model, or none, under the old LSTM."""

    def variants(model):
        flags, plain = model.get("use_lstm"), model.get("custom_model")
        if not recurrent(plain):
            return [model]
        flags = flags["grid_search"] if isinstance(flags, dict) else [flags]
        names = [recurrent(plain) if is_on else plain for is_on in flags]
        return [{**model, "use_lstm": False, "custom_model": name} for name in names]

    return _with_models(config, env, variants)


def with_stock_lstm(config, env=None):
    """Where `use_lstm` turns out to be on, this names the network that it built."""
    return _with_lstm(config, env, lambda custom: None if custom else StockLSTM)


def with_early_stock_lstm(config, env=None):
    """Where `use_lstm` turns out to be on, this names the network that it built."""
    return _with_lstm(config, env, lambda custom: None if custom else EarlyStockLSTM)


def with_no_added_lstm(config, env=None):
    """Where there turns out to be a custom model, `use_lstm` must put nothing on it."""
    return _with_lstm(config, env, lambda custom: custom)


def with_own_lstm(config, env=None):
    """Where `use_lstm` turns out to be on, this names the custom model's class that has one."""

    def recurrent(custom):
        names = (f"{custom}_stacked_lstm", f"{custom}_lstm")
        return next((n for n in names if _global_registry.contains(RLLIB_MODEL, n)), None)

    return _with_lstm(config, env, recurrent)
