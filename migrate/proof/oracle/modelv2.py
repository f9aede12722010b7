"""ModelV2 as it was before Ray 1.0."""

import itertools
from typing import Any, Dict, List, Tuple

import tensorflow.compat.v1 as tf

from rnn_migrate.proof.oracle import misc
from rnn_migrate.proof.oracle.modelv1 import _get_filter_config
from rnn_migrate.proof.oracle.preprocessors import restore_original_dimensions

Options = Dict[str, Any]
Step = Tuple[Any, List[Any]]  # outputs and state


class ModelV2:
    def __init__(
        self,
        obs_space: Any,
        action_space: Any,
        num_outputs: int,
        model_config: Options,
        name: str,
        framework: str = "tf",
    ) -> None:
        self.obs_space, self.action_space, self.num_outputs = obs_space, action_space, num_outputs
        self.model_config, self.framework = model_config, framework
        self.name = name or "default_model"
        self._last_output = None

    def __call__(self, input_dict: Options, state: Any = None, seq_lens: Any = None) -> Step:
        obs = input_dict["obs"]
        restored = dict(input_dict, obs=restore_original_dimensions(obs, self.obs_space))
        restored["obs_flat"] = misc.flatten(obs) if len(obs.shape) > 2 else obs
        outputs, state = self.forward(restored, state or [], seq_lens)
        check_width(outputs, self.num_outputs)
        self._last_output = outputs
        return outputs, state

    def forward(self, input_dict: Options, state: List[Any], seq_lens: Any) -> Step:
        raise NotImplementedError

    def value_function(self) -> Any:
        raise NotImplementedError

    def get_initial_state(self) -> List[Any]:
        return []

    def custom_loss(self, policy_loss: Any, loss_inputs: Any) -> Any:
        return policy_loss

    def metrics(self) -> Options:
        return {}

    def from_batch(self, train_batch: Options, is_training: bool = True) -> Step:
        keys = (key for key in ("obs", "prev_actions", "prev_rewards") if key in train_batch)
        inputs = dict({key: train_batch[key] for key in keys}, is_training=is_training)
        names = map("state_in_{}".format, itertools.count())
        state = [train_batch[name] for name in itertools.takewhile(train_batch.__contains__, names)]
        return self(inputs, state, train_batch.get("seq_lens"))

    def last_output(self) -> Any:
        return self._last_output


class TFModelV2(ModelV2):
    def __init__(
        self, obs_space: Any, action_space: Any, num_outputs: int, model_config: Options, name: str
    ) -> None:
        ModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        self.var_list: List[Any] = []

    def register_variables(self, variables: Any) -> None:
        self.var_list += variables

    def variables(self) -> List[Any]:
        return list(self.var_list)

    def trainable_variables(self) -> List[Any]:
        return [variable for variable in self.variables() if variable.trainable]

    def update_ops(self) -> List[Any]:
        return []


class RecurrentTFModelV2(TFModelV2):
    def forward(self, input_dict: Options, state: List[Any], seq_lens: Any) -> Step:
        steps = misc.add_time_dimension(input_dict["obs_flat"], seq_lens)
        outputs, state = self.forward_rnn(steps, state, seq_lens)
        return tf.reshape(outputs, [-1, self.num_outputs]), state

    def forward_rnn(self, inputs: Any, state: List[Any], seq_lens: Any) -> Step:
        raise NotImplementedError


class _BuiltIn(TFModelV2):
    """The stock networks: one Keras model from the observation to logits and values."""

    def __init__(self, obs_space: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(obs_space, *args, **kwargs)
        inputs = tf.keras.Input(self._input_shape(), name="observations")
        self.base_model = tf.keras.Model(inputs, self._heads(inputs, self.model_config))
        self.register_variables(self.base_model.variables)

    def _input_shape(self) -> Any:
        return self.obs_space.shape

    def _heads(self, inputs: Any, options: Options) -> List[Any]:
        raise NotImplementedError

    def value_function(self) -> Any:
        return tf.reshape(self._value_out, [-1])

    def _run(self, inputs: Any) -> Any:
        outputs, self._value_out = self.base_model(inputs)
        return outputs


def _dense(x: Any, size: int, activation: Any, std: float, name: str) -> Any:
    start = misc.normc_initializer(std)
    return tf.keras.layers.Dense(size, activation, kernel_initializer=start, name=name)(x)


class FullyConnectedNetwork(_BuiltIn):
    def _input_shape(self) -> Any:
        return (tf.TensorShape(self.obs_space.shape).num_elements(),)

    def _heads(self, inputs: Any, options: Options) -> List[Any]:
        activation = misc.get_activation_fn(options.get("fcnet_activation"))

        def tower(sizes: Any, prefix: str) -> Any:
            hidden = inputs
            for index, size in enumerate(sizes):
                hidden = _dense(hidden, size, activation, 1.0, prefix + str(index + 1))
            return hidden

        sizes, activated = options["fcnet_hiddens"], options.get("no_final_linear")
        features = tower(sizes[:-1] if activated else sizes, "fc_")
        function, std = (activation, 1.0) if activated else (None, 0.01)
        outputs = _dense(features, self.num_outputs, function, std, "fc_out")
        if not options.get("vf_share_layers"):
            features = tower(sizes, "fc_value_")
        return [outputs, _dense(features, 1, None, 0.01, "value_out")]

    def forward(self, input_dict: Options, state: List[Any], seq_lens: Any) -> Step:
        return self._run(input_dict["obs_flat"]), state


class VisionNetwork(_BuiltIn):
    def _heads(self, inputs: Any, options: Options) -> List[Any]:
        activation = misc.get_activation_fn(options.get("conv_activation"))
        rows = options.get("conv_filters") or _get_filter_config(self.obs_space.shape)

        def tower(rows: Any, prefix: str, last_is_valid: bool) -> Any:
            image = inputs
            for number, row in enumerate(rows, 1):
                padding = "valid" if last_is_valid and number == len(rows) else "same"
                image = conv(image, row, padding, activation, prefix + str(number))
            return image

        def conv(x: Any, row: Any, padding: str, function: Any, name: str) -> Any:
            return tf.keras.layers.Conv2D(*row, padding, activation=function, name=name)(x)

        if options.get("no_final_linear"):
            last = [self.num_outputs, *rows[-1][1:]]
            outputs = conv(tower(rows[:-1], "conv", False), last, "valid", activation, "conv_out")
            features = outputs
        else:
            features = tower(rows, "conv", True)
            outputs = conv(features, [self.num_outputs, 1, 1], "same", None, "conv_out")
        if options.get("vf_share_layers"):
            flat = tf.keras.layers.Flatten()(features)
            return [outputs, _dense(flat, 1, None, 0.01, "value_out")]
        critic = tower(rows, "conv_value_", True)
        return [outputs, conv(critic, [1, 1, 1], "same", None, "conv_value_out")]

    def forward(self, input_dict: Options, state: List[Any], seq_lens: Any) -> Step:
        return tf.squeeze(self._run(tf.cast(input_dict["obs"], tf.float32)), [1, 2]), state


def check_width(outputs: Any, width: int) -> None:
    shape = tf.convert_to_tensor(outputs).shape.as_list()
    if shape[1:] != [width]:
        raise ValueError("the outputs have shape {}, not [None, {}]".format(shape, width))
