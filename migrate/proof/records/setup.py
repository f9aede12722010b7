"""A setup: everything that is needed to build a model once, on either side."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from rnn_migrate.knowledge.releases import (
    MOVED_TO_CUSTOM_OPTIONS,
    RENAMED_MODEL_KEYS,
    RayVersion,
    has_custom_model_config,
    wraps_modelv1,
)
from rnn_migrate.scenario.spaces import Space, parse_space

OPTION_TABLES = ("custom_options", "custom_model_config")
# Old keys that today's config does not have, or that the catalog fills in.
_GONE = ("custom_model", *MOVED_TO_CUSTOM_OPTIONS, *RENAMED_MODEL_KEYS)
_PREVIOUS_STEP = "lstm_use_prev_action_reward"


@dataclass(frozen=True)
class Setup:
    observation: Space
    action: Space
    config: Mapping[str, Any]  # the old model config, with the effective `vf_share_layers`
    ray: RayVersion
    algorithm: str = "PPO"
    tensorflow_major: int = 1
    own_state: bool = False  # a ModelV1 class that carries state itself
    reads_state_shape: bool = False
    port_value_function: bool = False
    arguments: Mapping[str, Any] = field(default_factory=dict)  # for a factory's parameters
    weights: Mapping[str, str] = field(default_factory=dict)  # legacy names to the port's
    new_model: str | None = None
    loses_masks: bool = False  # as Keras did before TensorFlow 1.15
    framework: str = "tf"  # what the original ran on
    is_modelv2: bool = False  # The original is one that today's old stack can run.
    assumes_sharing: bool = False  # Such an original's `vf_share_layers` was only a default.
    has_one_policy: bool = False  # The project gives the model to no other.

    def with_config(self, **changes: Any) -> Setup:
        return replace(self, config={**self.config, **changes})

    @property
    def wraps(self) -> bool:
        return wraps_modelv1(self.ray)

    @property
    def options(self) -> dict[str, Any]:
        return {k: v for table in OPTION_TABLES for k, v in self.config.get(table, {}).items()}

    def with_options(self, options: Mapping[str, Any]) -> Setup:
        """Under each name that the release had for the table, since models read either."""
        if has_custom_model_config(self.ray) or OPTION_TABLES[1] in self.config:
            return self.with_config(**dict.fromkeys(OPTION_TABLES, options))
        return self.with_config(custom_options=options) if options else self

    def todays_config(self, wrapped: bool = False) -> dict[str, Any]:
        """The port's model config. `wrapped` leaves the LSTM to today's `use_lstm` wrapper."""
        old = self.config
        config = {key: value for key, value in old.items() if key not in _GONE}
        options = self.options
        if self.reads_state_shape and "state_shape" in old:
            options["state_shape"] = old["state_shape"]
        both = bool(old.get(_PREVIOUS_STEP))
        previous = {key: bool(old.get(key, both)) for key in RENAMED_MODEL_KEYS[_PREVIOUS_STEP]}
        if previous["lstm_use_prev_action"] and self.action.children and not self.is_modelv2:
            # The catalog insists on it. In the model's config alone, it leaves the actions flat.
            config["_disable_action_flattening"] = True
        return config | {"custom_model_config": options, **previous, "use_lstm": wrapped}

    def for_worker(self) -> dict[str, Any]:
        config = with_parsed_spaces(self.config)
        return asdict(self) | {"config": config, "wraps": self.wraps, "is_original": False}

    def for_original(self) -> dict[str, Any]:
        if not self.is_modelv2:
            return self.for_worker()
        config = with_parsed_spaces(self.todays_config() | dict(self.config))
        return self.for_worker() | {"config": config, "is_original": True}

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"observation": str(self.observation), "action": str(self.action)}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Setup:
        spaces = {key: parse_space(data[key]) for key in ("observation", "action")}
        return cls(**{**data, **spaces, "ray": tuple(data["ray"])})


def with_parsed_spaces(options: Any) -> Any:
    """An option that is a space is written `{gym_space = "Discrete(3)"}`."""
    if isinstance(options, list):
        return list(map(with_parsed_spaces, options))
    if not isinstance(options, Mapping):
        return options
    if list(options) == ["gym_space"]:
        return {"gym_space": asdict(parse_space(str(options["gym_space"])))}
    return {key: with_parsed_spaces(value) for key, value in options.items()}
