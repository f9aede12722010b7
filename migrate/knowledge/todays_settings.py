"""The config with which today's RLlib does what an old trainer did. Keys are dotted paths."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from rnn_migrate.knowledge.algorithms import RUNS_ON
from rnn_migrate.knowledge.checkpoint_formats import normalizes_in_a_wrapper
from rnn_migrate.knowledge.config_keys import ENVIRONMENT_KEYS, Lost, Renamed, Switch, fate
from rnn_migrate.knowledge.losses import adds_entropy_to_loss
from rnn_migrate.knowledge.old_defaults import flat_defaults, flattened, nested
from rnn_migrate.knowledge.releases import RayVersion, Releases, clips_rewards_to_a_limit
from rnn_migrate.knowledge.targets import NEWEST_TARGET

VARIES = object()  # the value of a setting that only a run knows
STACK_KEYS = ("enable_rl_module_and_learner", "_enable_new_api_stack")

# RLlib's own `use_lstm` became the wrapper that it is today.
stacks_lstm_as_today = Releases((0, 8, 6))
_stock_ignores_free_log_std = Releases((0, 7, 4), (0, 8, 6))
_checks_observations = Releases((0, 7, 0))
_shortens_fragments = Releases((1, 4, 0))

_LAST_OLD: RayVersion = (1, 13, 0)
_AUTO = {"rollout_fragment_length": "auto"}
_NEW_REPLAY = {**_AUTO, "prioritized_replay": "a buffer of the new API stack"}
# Where today's defaults are not those of `_LAST_OLD`, under its names.
_CHANGED_DEFAULTS: dict[str, dict[str, Any]] = {
    "PPO": _AUTO,
    "IMPALA": {"learner_queue_size": 3, "max_sample_requests_in_flight_per_worker": 1},
    "APPO": {"max_sample_requests_in_flight_per_worker": 1},
    "DQN": {**_NEW_REPLAY, "min_iter_time_s": None},
    "SAC": {**_NEW_REPLAY, "lr": None},
    "MARWIL": {"batch_mode": "truncate_episodes", "model.vf_share_layers": False},
}
_CHANGED_FOR_ALL = {"framework": "torch"}
# Their defaults change what is logged or how long Ray waits, but not what is learned.
_LEFT_TO_TODAY = (
    *("log_level", "eager_tracing", "collect_metrics_timeout"),
    *ENVIRONMENT_KEYS,
)


@dataclass(frozen=True)
class Carried:
    settings: dict[str, Any]
    lost: dict[str, str]  # by old key, with what to do about it


def carried(algorithm: str, old: Mapping[str, Any], ray: RayVersion, target: RayVersion) -> Carried:
    """Callbacks, policies and the environment's keys pass as they are."""
    stated = flattened(old)
    settings = to_write_out(algorithm, stated, ray, target)
    lost = dict(lost_defaults(algorithm, stated, ray))
    for key, value in stated.items():
        row = fate(key, target)
        if row is None:
            lost[key] = "no old trainer had this key"
        elif isinstance(row, Lost) and value not in row.harmless:
            lost[key] = row.advice
        elif not is_idle(algorithm, key, value, ray):
            settings |= translated(key, value, target)
    return Carried(nested(settings | adjusted(algorithm, stated, ray)), lost)


def translated(key: str, value: Any, target: RayVersion) -> dict[str, Any]:
    row = fate(key, target)
    if isinstance(row, Switch):
        return {row.path: row.if_true if value else row.if_false}
    if key == "framework" and value == "tfe":
        return {key: "tf2"}
    if key == "entropy_coeff" and type(value) is int:  # TensorFlow's policies refuse an integer
        return {key: float(value)}
    return dict.fromkeys(row.paths, value) if isinstance(row, Renamed) else {}


def is_idle(algorithm: str, key: str, value: Any, ray: RayVersion) -> bool:
    """Whether the entry did nothing then, and would do something today."""
    if key == "model.vf_share_layers":  # PPO's own key of that name overwrote it
        return "vf_share_layers" in flat_defaults(algorithm, ray)
    if key in ("eager", "use_pytorch", "simple_optimizer") and value is False:
        return True
    is_deprecated = value == -1 and fate(key, NEWEST_TARGET) not in (None, Renamed((key,)))
    return is_deprecated or (value is None and key.startswith("multiagent."))


def to_compare(
    algorithm: str, old: Mapping[str, Any], ray: RayVersion, target: RayVersion
) -> dict[str, tuple[str, Any]]:
    """The settings of a whole old config that bear on training, by today's key."""
    return {
        path: (key, new)
        for key, value in old.items()
        if key not in _LEFT_TO_TODAY and not is_idle(algorithm, key, value, ray)
        for path, new in translated(key, value, target).items()
    }


def old_stack(target: RayVersion) -> dict[str, Any]:
    if target < NEWEST_TARGET:
        return {"_enable_new_api_stack": False}
    return {"enable_rl_module_and_learner": False, "enable_env_runner_and_connector_v2": False}


def to_write_out(
    algorithm: str, stated: Mapping[str, Any], ray: RayVersion, target: RayVersion
) -> dict[str, Any]:
    """What a config needs wherever it does not set the key itself."""
    old, base = flat_defaults(algorithm, ray), RUNS_ON[algorithm]
    now = flat_defaults(base, _LAST_OLD) | _CHANGED_FOR_ALL | _CHANGED_DEFAULTS[base]
    today = {path: v for key in now for path, v in translated(key, now[key], target).items()}
    if "prioritized_replay" in old:
        today["replay_buffer_config.type"] = None
    settings = old_stack(target)
    for path, (_, value) in to_compare(algorithm, old, ray, target).items():
        if today.get(path, value) != value:
            settings[path] = value
    if "replay_buffer_config.type" in settings:  # a new type drops the buffer's other defaults
        settings["replay_buffer_config.capacity"] = old["buffer_size"]
    if target >= NEWEST_TARGET:  # today a slow environment's samples are thrown away after 60 s
        settings["sample_timeout_s"] = None
    else:  # 2.9 refuses an environment whose observations are of another type than its space
        settings["disable_env_checking"] = True
    values = {**old, **stated}
    if values["framework"] in ("tf2", "tfe", VARIES) or values.get("eager"):
        settings["eager_tracing"] = False
    # Later releases still took these two keys, and multiplied them as the first had.
    factors = [values.get(key) for key in ("exploration_fraction", "schedule_max_timesteps")]
    if algorithm == "DQN" and all(isinstance(f, (int, float)) and f >= 0 for f in factors):
        steps = max(int(factors[0] * factors[1]), 1)  # type: ignore[operator]
        if steps != today["exploration_config.epsilon_timesteps"]:
            settings["exploration_config.epsilon_timesteps"] = steps
    return settings


def adjusted(algorithm: str, stated: Mapping[str, Any], ray: RayVersion) -> dict[str, Any]:
    """What the old trainer really ran with, where its config said otherwise."""
    values = {**flat_defaults(algorithm, ray), **stated}
    is_stock = not values["model.custom_model"] and not values["model.use_lstm"]
    is_ignored = values["model.free_log_std"] and is_stock and _stock_ignores_free_log_std(ray)
    found: dict[str, Any] = {"model.free_log_std": False} if is_ignored else {}
    if type(limit := values["clip_rewards"]) in (int, float):  # today's RLlib ignores an integer
        found["clip_rewards"] = float(limit) if clips_rewards_to_a_limit(ray) else bool(limit)
    if algorithm != "PPO" and type(bonus := stated.get("entropy_coeff")) is float:
        if bonus < 0 or adds_entropy_to_loss(ray):  # Later releases refused a negative one.
            found["entropy_coeff"] = 0.0 - bonus
    return found | _fragment_length(algorithm, stated, values, ray)


def _fragment_length(
    algorithm: str, stated: Mapping[str, Any], values: Mapping[str, Any], ray: RayVersion
) -> dict[str, int]:
    length = stated.get("sample_batch_size", values.get("rollout_fragment_length"))
    length = length or values.get("sample_batch_size")
    keys = ("train_batch_size", "num_workers", "num_envs_per_worker")
    batch, workers, envs = (values[key] for key in keys)
    if not isinstance(length, int):
        return {}
    if isinstance(steps := values.get("n_step"), int) and steps > length:
        return {"rollout_fragment_length": steps}
    if (
        algorithm == "PPO"
        and _shortens_fragments(ray)
        and {type(batch), type(workers), type(envs)} == {int}
    ):
        if batch > 0 and batch % (max(workers, 1) * envs * length):
            return {"rollout_fragment_length": batch // (max(workers, 1) * envs)}
    return {}


def lost_defaults(
    algorithm: str, stated: Mapping[str, Any], ray: RayVersion
) -> Iterator[tuple[str, str]]:
    if not _checks_observations(ray):
        yield "env", "RLlib now refuses an observation that lies outside its space"
    if flat_defaults(algorithm, ray).get("vtrace") is False and "vtrace" not in stated:
        yield "vtrace", "this APPO ran without V-trace, which today's always uses"
    if (flat_defaults(algorithm, ray) | dict(stated))[
        "normalize_actions"
    ] and normalizes_in_a_wrapper(ray):
        why = (
            "only the trainer's own environment scaled actions, and after clipping them. Now "
            "`compute_single_action` scales them too, and bounds that cut into [-1, 1] do not clip"
        )
        yield "normalize_actions", why
