"""The settings around a model that keep it acting as it did, and notes on what cannot be kept."""

from __future__ import annotations

from collections.abc import Iterator

from rnn_migrate.checkpoint.trial import Trial
from rnn_migrate.delivery.behaviour import Behaviour
from rnn_migrate.errors import MigrateError
from rnn_migrate.proof.records.setup import Setup
from rnn_migrate.proof.records.subjects import Subject
from rnn_migrate.scenario.spaces import Space

# Until then, any true value of `clip_rewards` took the reward's sign.
_FIRST_WITH_REWARD_LIMIT = (0, 8, 7)


def behaviour_of(
    trial: Trial, subject: Subject, setup: Setup, target: str, has_filter: bool
) -> Behaviour:
    found = Behaviour(
        bool(trial.params.get("clip_actions", Behaviour.clip_actions)),
        bool(trial.params.get("normalize_actions", Behaviour.normalize_actions)),
        _reward_clipping(trial),
    )
    source = subject.hook_source().lower()
    reads_rewards = setup.config.get("lstm_use_prev_action_reward") or "prev_rewards" in source
    if reads_rewards and target != "rlmodule":
        if found.clip_rewards:
            found.clip_rewards = False
            found.notes.append(
                "clip_rewards is now off, so training sees unclipped rewards. The model learned "
                "from the unclipped previous reward, which today's old API stack would clip too. "
                "--to rlmodule keeps both."
            )
        if len(setup.observation.shape) == 3:
            found.notes.append(
                "On an Atari game, today's old API stack always clips the previous reward, which "
                "the model saw unclipped. Use --to rlmodule there."
            )
    by_position = has_filter or "obs_flat" in source
    if by_position and any(len(part.keys) > 1 for part in _parts(setup.observation)):
        found.notes.append(
            "The filter or the model reads the observation by position, with the keys of its Dict "
            "sorted. If the old space was an OrderedDict in another order, state it as a Tuple."
        )
    if name := setup.config.get("custom_preprocessor"):
        found.notes.append(
            f"The custom preprocessor {name!r} is not carried over, as today's RLlib has none. "
            "Apply it in an environment wrapper."
        )
    return found


def _reward_clipping(trial: Trial) -> float | bool | None:
    value = trial.params.get("clip_rewards")
    if value is None or isinstance(value, bool):
        return value
    if not isinstance(value, int | float):
        raise MigrateError(f"clip_rewards is {value!r} in params.json, not true, false or a number")
    is_limit = value and max(trial.releases) >= _FIRST_WITH_REWARD_LIMIT
    return float(value) if is_limit else bool(value)  # today's RLlib ignores a whole number


def _parts(space: Space) -> Iterator[Space]:
    yield space
    for child in space.children:
        yield from _parts(child)
