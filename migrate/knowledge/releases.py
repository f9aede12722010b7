"""What each Ray release did. A fact is one row: a predicate on the release."""

from __future__ import annotations

from dataclasses import dataclass

RayVersion = tuple[int, int, int]
DEFAULT_POLICY = "default_policy"


@dataclass(frozen=True)
class Releases:
    """True of the releases from `first` on, and before `end`. False of one that is not known."""

    first: RayVersion = (0, 0, 0)
    end: RayVersion = (999, 0, 0)

    def __call__(self, version: RayVersion | None) -> bool:
        return version is not None and self.first <= version < self.end


# RLlib wrapped a ModelV1 class, and took over its value branch and its initial state.
wraps_modelv1 = Releases((0, 7, 3))
runs_legacy_models = Releases(end=(1, 3, 0))
# `use_lstm` stacked nothing on a custom ModelV2, where today's Ray adds an LSTM.
ignores_use_lstm_for_modelv2 = Releases(end=(1, 2, 0))
has_only_modelv2 = Releases((1, 0, 0))
has_custom_model_config = Releases((0, 8, 6))
# Before, any true value of `clip_rewards` took the reward's sign.
clips_rewards_to_a_limit = Releases((0, 8, 7))
# Before, `DiagGaussian.entropy` counted half of the log-std.
has_todays_gaussian_entropy = Releases((0, 8, 0))
came_with_tensorflow_2 = Releases((0, 9, 0))
is_tensorflow_of_legacy_models = Releases(end=(2, 5, 0))  # asked of TensorFlow's version
# A Keras model forgot the `mask` that a layer was called with. Asked of TensorFlow's version.
keras_loses_masks = Releases(end=(1, 15, 0))
# The scalar variables in a flat checkpoint of PPO or IMPALA.
saves_entropy_coeff = Releases((0, 7, 3))
saves_ppo_scalars_last = Releases((0, 7, 1), (0, 7, 4))

# The later keys of the model config that a class may also have read as its own.
has_model_key = {
    "custom_model_config": has_custom_model_config,
    **dict.fromkeys(("lstm_use_prev_action", "lstm_use_prev_reward"), Releases((1, 1, 0))),
    **dict.fromkeys(("post_fcnet_hiddens", "post_fcnet_activation"), Releases((1, 3, 0))),
    "_time_major": Releases((1, 0, 0)),
}
LAST_MODELV1_RELEASE: RayVersion = (0, 8, 7)

# The releases that stand for an era, where only that is known.
USUAL_EARLY_RELEASE: RayVersion = (0, 6, 6)
USUAL_WRAPPING_RELEASE: RayVersion = (0, 7, 7)
USUAL_MODELV2_RELEASE: RayVersion = (1, 13, 0)
TELLING_IMPORTS = {
    "ray.rllib.models.misc": USUAL_EARLY_RELEASE,
    "ray.rllib.models.lstm": USUAL_EARLY_RELEASE,
    "ray.rllib.models.fcnet": USUAL_EARLY_RELEASE,
    "ray.rllib.models.visionnet": USUAL_EARLY_RELEASE,
    "ray.rllib.models.tf": USUAL_WRAPPING_RELEASE,
    "ray.rllib.policy.rnn_sequencing": USUAL_WRAPPING_RELEASE,
}

# Keys of the old model config, and the keys that take their value today.
RENAMED_MODEL_KEYS = {
    "custom_options": ("custom_model_config",),
    "lstm_use_prev_action_reward": ("lstm_use_prev_action", "lstm_use_prev_reward"),
}
# Today's model config has no such key, so a model that reads it finds it among its own options.
MOVED_TO_CUSTOM_OPTIONS = ("state_shape",)


def format_version(version: RayVersion) -> str:
    return ".".join(map(str, version))


@dataclass(frozen=True)
class RayOrigin:
    """The Ray that a class ran on, as far as it is known."""

    version: RayVersion | None
    evidence: str

    @property
    def is_stated(self) -> bool:
        """As opposed to suggested by the imports."""
        return self.version is not None and not self.evidence.startswith("the import")

    @property
    def wraps_models(self) -> bool:
        """An unknown version counts as early: the class's own hooks are taken at their word."""
        return wraps_modelv1(self.version)


UNKNOWN_ORIGIN = RayOrigin(None, "nothing names the Ray version")
