"""Which releases of Ray wrote which kind of checkpoint, and what else a file's marks tell."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from rnn_migrate.knowledge.releases import RayVersion, Releases, format_version

# From Ray 1.0 on, each minor release stands for its patches.
RELEASES: tuple[RayVersion, ...] = (
    *((0, minor, patch) for minor, count in ((6, 7), (7, 8), (8, 8)) for patch in range(count)),
    *((1, minor, 0) for minor in range(14)),
    *((2, minor, 0) for minor in range(62)),
)
_ANY_PATCH = 99


@dataclass(frozen=True)
class Layout:
    description: str
    first: RayVersion  # the releases that wrote it
    last: RayVersion

    def releases(self) -> list[RayVersion]:
        return [release for release in RELEASES if self.includes(release)]

    def includes(self, release: RayVersion) -> bool:
        return self.first <= release <= self.last


EVALUATOR = Layout('one flat vector under "evaluator"', (0, 6, 0), (0, 7, 1))
FLAT = Layout('one flat vector under "worker"', (0, 7, 2), (0, 7, 6))
EARLY_TORCH = Layout('named weights under "evaluator"', (0, 6, 0), (0, 7, 1))
NAMED = Layout("named weights", (0, 7, 7), (1, 4, _ANY_PATCH))
LISTED = Layout("a list of weights", (0, 7, 5), (1, 4, _ANY_PATCH))
WITH_TIMESTEP = Layout("weights beside their step count", (1, 5, 0), (2, 0, _ANY_PATCH))
FOLDER = Layout("a folder for each policy", (2, 1, 0), (2, RELEASES[-1][1], _ANY_PATCH))
SAVER = Layout("a tf.train.Saver checkpoint", (0, 6, 0), (0, 8, 7))

# The first release that wrote each key, wherever it has a place for it.
_MARKS: dict[str, RayVersion] = {
    "_optimizer_variables": (0, 8, 6),
    "policy_specs": (1, 6, 0),
    "no_preprocessor": (1, 10, 0),
    "current_kl_coeff": (1, 12, 0),
    "policy_config": (2, 0, 0),
}


def narrowed(releases: Iterable[RayVersion], marks: Iterable[tuple[str, bool]]) -> list[RayVersion]:
    """Those that agree with whether each key is there. A nightly build may agree with none."""
    found = list(releases)
    for key, is_there in marks:
        found = [release for release in found if (release >= _MARKS[key]) == is_there] or found
    return found


def format_range(releases: Iterable[RayVersion]) -> str:
    ordered = sorted(releases)
    first, last = format_version(ordered[0]), format_version(ordered[-1])
    return first if first == last else f"{first} to {last}"


# PyTorch wrote NAMED before TensorFlow did, from the same networks and losses as in Ray 0.7.7.
torch_named_weights_early = Releases(FLAT.first, NAMED.first)
has_modelv1 = Releases(end=(1, 0, 0))
# PPO's own `vf_share_layers` overwrote the model's, even when it was left unset.
ppo_sets_value_sharing = Releases(end=(1, 2, 0))
# Unless they were switched off. They clip a reward before any model reads it.
has_connectors = Releases((2, 3, 0))
# `normalize_actions` wrapped the environment: it came after clipping, and only scaled a lone Box.
normalizes_in_a_wrapper = Releases(end=(1, 5, 0))
# A filter adds 1e-6 to the deviation, not 1e-8, and casts its result to the observation's type.
has_todays_filter = Releases(_MARKS["no_preprocessor"])

# Ray 2 saves a policy's whole config. Most of it says how the trial ran, and not what it learned.
_HOUSEKEEPING = re.compile(
    r"_.*|(evaluation|metrics|torch_compile|eager|ope|policy_map)_?.*|policies|placement_strategy"
    r"|.*(worker|env_runner|timeout|session_args|_learner|gpu|cpu).*"
    r"|sample_collector|auto_wrap_old_gym_envs|action_mask_key"
)
_EXCEPTIONS = (
    *("num_workers", "num_envs_per_worker"),
    *("_disable_preprocessor_api", "_separate_vf_optimizer"),
)
_FILLED_IN = {
    **{"count_steps_by": "env_steps", "grad_clip_by": "global_norm", "enable_connectors": True},
    **{"update_worker_filter_stats": True, "use_worker_filter_stats": True},
    "exploration_config": {"type": "StochasticSampling"},
}
DEPRECATED = -1  # Ray's mark for a key that is not set


def is_a_choice(key: str, value: object) -> bool:
    """Whether the user may have chosen it, and it may bear on learning."""
    is_unset = value in (DEPRECATED, _FILLED_IN.get(key, DEPRECATED)) or "DefaultCallbacks" in str(
        value
    )
    is_exception = key in _EXCEPTIONS or key.endswith("filter_stats")
    return not is_unset and (is_exception or not _HOUSEKEEPING.fullmatch(key))
