"""The old model catalog, and the wrapper that ran ModelV1 classes from Ray 0.7.3 on."""

import contextlib
from typing import Any, ClassVar, Dict, List, Tuple

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rnn_migrate.proof.oracle import misc, modelv1, modelv2, preprocessors, release

Options = Dict[str, Any]

MODEL_DEFAULTS: Options = {
    "fcnet_hiddens": [256, 256],
    "fcnet_activation": "tanh",
    "conv_filters": None,
    "conv_activation": "relu",
    "no_final_linear": False,
    "free_log_std": False,
    "vf_share_layers": True,
    "use_lstm": False,
    "lstm_cell_size": 256,
    "lstm_use_prev_action_reward": False,
    "max_seq_len": 20,
    "state_shape": None,
    "dim": 84,
    "framestack": True,
    "grayscale": False,
    "zero_mean": True,
    "custom_model": None,
    "custom_options": {},
    "custom_preprocessor": None,
    "custom_action_dist": None,
}


class ModelCatalog:
    registered: ClassVar[Dict[Tuple[str, str], Any]] = {}

    @classmethod
    def register_custom_model(cls, model_name: str, model_class: Any) -> None:
        cls.registered["custom_model", model_name] = model_class

    @classmethod
    def register_custom_preprocessor(cls, preprocessor_name: str, preprocessor_class: Any) -> None:
        cls.registered["custom_preprocessor", preprocessor_name] = preprocessor_class

    @classmethod
    def register_custom_action_dist(cls, action_dist_name: str, action_dist_class: Any) -> None:
        cls.registered["custom_action_dist", action_dist_name] = action_dist_class

    @classmethod
    def _custom(cls, key: str, options: Any) -> Any:
        name = (options or {}).get(key)
        if name and (key, name) not in cls.registered:
            raise ValueError("no {} is registered as {!r}".format(key, name))
        return cls.registered[key, name] if name else None

    @classmethod
    def get_preprocessor_for_space(cls, observation_space: Any, options: Any = None) -> Any:
        chosen = cls._custom("custom_preprocessor", options)
        return (chosen or preprocessors.get_preprocessor(observation_space))(
            observation_space, options
        )

    @classmethod
    def get_action_dist(cls, action_space: Any, config: Any = None) -> Tuple[Any, int]:
        custom = cls._custom("custom_action_dist", config)
        if custom:
            return custom, custom.required_model_output_shape(action_space, config)
        if isinstance(action_space, spaces.Discrete):
            return misc.Categorical, int(action_space.n)
        if isinstance(action_space, spaces.MultiDiscrete):
            return None, int(action_space.nvec.sum())
        if isinstance(action_space, spaces.Tuple):
            return None, sum(cls.get_action_dist(part)[1] for part in action_space.spaces)
        if isinstance(action_space, spaces.Box) and len(action_space.shape) == 1:
            return misc.DiagGaussian, 2 * action_space.shape[0]
        raise NotImplementedError("old RLlib had no distribution over {}".format(action_space))

    @staticmethod
    def get_action_placeholder(action_space: Any) -> Any:
        parts, shape = [action_space], action_space.shape
        if isinstance(action_space, spaces.Tuple):
            parts = list(action_space.spaces)
            shape = (sum(int(np.prod(part.shape)) for part in parts),)
        whole = all(isinstance(part, spaces.Discrete) for part in parts)
        whole = whole or isinstance(action_space, spaces.MultiDiscrete)
        return tf.placeholder(tf.int64 if whole else tf.float32, (None, *shape), "action")

    @classmethod
    def get_model(
        cls,
        input_dict: Options,
        obs_space: Any,
        action_space: Any,
        num_outputs: int,
        options: Any,
        state_in: Any = None,
        seq_lens: Any = None,
    ) -> Any:
        options = options or MODEL_DEFAULTS
        rest = (action_space, num_outputs, options)
        custom = cls._custom("custom_model", options)
        if custom:
            model = custom(input_dict, obs_space, *rest, state_in=state_in, seq_lens=seq_lens)
        else:
            image_rank = 4 if release.version >= (0, 7, 4) else 3
            is_image = len(input_dict["obs"].shape) >= image_rank
            stock = modelv1.VisionNetwork if is_image else modelv1.FullyConnectedNetwork
            model = stock(input_dict, obs_space, *rest)
        if options.get("use_lstm"):
            features = model.last_layer
            space = spaces.Box(-1, 1, (int(features.shape[1]),))
            model = modelv1.LSTM(dict(input_dict, obs=features), space, *rest, state_in, seq_lens)
        modelv2.check_width(model.outputs, num_outputs)
        return model

    @classmethod
    def get_model_v2(
        cls,
        obs_space: Any,
        action_space: Any,
        num_outputs: int,
        model_config: Options,
        framework: str = "tf",
        name: str = "default_model",
        **model_kwargs: Any,
    ) -> Any:
        chosen = cls._custom("custom_model", model_config)
        if not chosen and not model_config.get("use_lstm"):
            is_image = len(obs_space.shape) > 2
            chosen = modelv2.VisionNetwork if is_image else modelv2.FullyConnectedNetwork
        if not chosen or not issubclass(chosen, modelv2.ModelV2):
            chosen = WrappedModelV1
        if release.version >= (1, 0, 0):
            model_kwargs.update(model_config.get("custom_model_config") or {})
        return chosen(obs_space, action_space, num_outputs, model_config, name, **model_kwargs)


class WrappedModelV1(modelv2.TFModelV2):
    """Takes the initial state and the value branch out of the class's hands."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # This uses up the name scope, so Keras's variables land in "default_model_1".
        with tf.variable_scope(self.name):
            pass

    def get_initial_state(self) -> List[Any]:
        config = self.model_config
        stacked = [config["lstm_cell_size"]] * 2 if config.get("use_lstm") else []
        return [np.zeros(size, np.float32) for size in config.get("state_shape") or stacked]

    def __call__(self, input_dict: Options, state: Any = None, seq_lens: Any = None) -> Any:
        with tf.variable_scope(self.name):
            instance = self._instantiate(
                input_dict, self.num_outputs, self.model_config, state, seq_lens
            )
        if len(instance.state_init) != len(self.get_initial_state()):
            message = "the model has {} state tensors, which `state_shape` must declare"
            raise ValueError(message.format(len(instance.state_init)))
        self.cur_instance = instance
        return instance.outputs, instance.state_out

    def value_function(self) -> Any:
        instance = self.cur_instance
        nested = release.version >= (0, 7, 4)
        scope = tf.variable_scope(instance.scope) if nested else contextlib.nullcontext()
        with scope, tf.variable_scope("value_function", reuse=tf.AUTO_REUSE):
            if self.model_config["vf_share_layers"]:
                return modelv1.value_head(instance.last_layer, "value_function")
            config = dict(self.model_config, free_log_std=False, use_lstm=False)
            # Under `use_lstm` the instance is the stacked LSTM, so its inputs are features.
            return tf.reshape(self._instantiate(instance.input_dict, 1, config).outputs, [-1])

    def custom_loss(self, policy_loss: Any, loss_inputs: Any) -> Any:
        return self.cur_instance.custom_loss(policy_loss, loss_inputs)

    def metrics(self) -> Any:
        return self.cur_instance.custom_stats()

    def _instantiate(self, input_dict: Options, width: int, config: Options, *state: Any) -> Any:
        arguments = (input_dict, self.obs_space, self.action_space, width, config)
        return ModelCatalog.get_model(*arguments, *state)
