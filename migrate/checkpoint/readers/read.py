"""Reads any checkpoint into a `SavedCheckpoint`, with what its trial's folder adds."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from rnn_migrate.checkpoint.readers.contents import Contents, load_file
from rnn_migrate.checkpoint.readers.folder import read_folder
from rnn_migrate.checkpoint.readers.locate import find_checkpoint
from rnn_migrate.checkpoint.readers.one_file import read_file
from rnn_migrate.checkpoint.readers.params import TrialFiles, read_trial
from rnn_migrate.checkpoint.readers.policy_state import read_policy
from rnn_migrate.checkpoint.readers.saver import read_saver
from rnn_migrate.checkpoint.readers.values import number, plain, table
from rnn_migrate.checkpoint.saved import Counters, SavedCheckpoint, SavedPolicy
from rnn_migrate.checkpoint.trial import merged
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.checkpoint_formats import is_a_choice, narrowed
from rnn_migrate.knowledge.releases import DEFAULT_POLICY, RayVersion

_HOUSEKEEPING = ("what its config says of resources, evaluation and logging",)


def read_checkpoint(path: Path, params_file: Path | None = None) -> SavedCheckpoint:
    file = find_checkpoint(path)
    read = read_folder if file.is_dir() else read_saver if file.suffix == ".index" else read_file
    try:
        contents = read(file)
        found = _policies(contents)
        policies = {name: policy for name, policy in found.items() if policy is not None}
        if not policies:
            raise MigrateError("no policy in it has weights")
    except OSError as error:
        raise MigrateError(f"cannot read {error.filename or file}: {error.strerror}.") from None
    except MigrateError as error:
        raise MigrateError(f"cannot convert {file}: {str(error).removesuffix('.')}.") from None
    metadata = _tune_metadata(file)
    # Such a policy holds all of its config, and Ray 2's params.json may be only an object's name.
    is_whole = all("model" in policy.config for policy in policies.values()) and file.is_dir()
    trial = TrialFiles() if is_whole and not params_file else read_trial(file, params_file)
    return SavedCheckpoint(
        file,
        contents.layout,
        policies,
        tuple(name for name in found if name not in policies),
        trial.params,
        trial.file,
        _releases(contents, list(policies.values()), metadata),
        _counters(contents.counters, metadata),
        trial.spaces,
        contents.ignored + _HOUSEKEEPING * (bool(contents.config) or file.is_dir()),
    )


def _policies(contents: Contents) -> dict[str, SavedPolicy | None]:
    names = list(contents.policies)
    if not all(isinstance(name, str | int) for name in names):
        raise MigrateError("a policy's id is neither text nor a number")
    shared, policies = plain(contents.config), {}
    for name in sorted(names, key=lambda name: (isinstance(name, str), name)):
        # Early releases called the only policy "default".
        policy_id = DEFAULT_POLICY if names == ["default"] else str(name)
        policy = read_policy(policy_id, contents.policies[name])
        if policy and not re.fullmatch(r"[\w][\w .+@=,-]{0,199}", policy_id):
            raise MigrateError(f"the policy id {policy_id!r} cannot be used as a file name")
        policies[policy_id] = policy and replace(
            policy,
            algorithm=contents.algorithm or policy.algorithm,
            config=_choices(merged(shared, policy.config)),
        )
    return policies


def _choices(whole: dict[str, Any]) -> dict[str, Any]:
    """With `policies_to_train` back in the table where releases before Ray 2.1 had it."""
    config = {key: value for key, value in whole.items() if is_a_choice(key, value)}
    trained = config.pop("policies_to_train", None)
    return merged(config, {"multiagent": {"policies_to_train": trained}}) if trained else config


def _tune_metadata(checkpoint: Path) -> dict[str, Any]:
    """A checkpoint opens without it, so one that is damaged is as good as none."""
    beside = checkpoint.with_name(f"{checkpoint.name}.tune_metadata")
    folder = checkpoint if checkpoint.is_dir() else checkpoint.parent
    try:
        return table(load_file(beside if beside.exists() else folder / ".tune_metadata"))
    except (OSError, MigrateError):
        return {}


def _releases(
    contents: Contents, policies: list[SavedPolicy], metadata: dict[str, Any]
) -> tuple[RayVersion, ...]:
    """A nightly build's number says little: 2.0.0.dev0 ran beside every 1.x."""
    text = contents.ray_version or metadata.get("ray_version")
    if isinstance(text, str) and (
        match := re.fullmatch(r"(\d)\.(\d\d?)\.(\d\d?)(\.post\d)?", text)
    ):
        release = int(match[1]), int(match[2]), int(match[3])
        if contents.layout.includes(release):
            return (release,)
    marks = dict(contents.marks)
    if not any(policy.algorithm == "PPO" for policy in policies):
        marks.pop("current_kl_coeff", None)
    return tuple(narrowed(contents.layout.releases(), marks.items()))


def _counters(saved: dict[str, Any], metadata: dict[str, Any]) -> Counters:
    def first(*keys: str) -> int | None:
        found = (number({**metadata, **saved}.get(key)) for key in keys)
        return next((int(count) for count in found if count and count > 0), None)

    return Counters(
        first("num_env_steps_sampled", "num_steps_sampled", "timesteps_total"),
        first("num_agent_steps_sampled"),
        first("training_iteration", "iteration"),
    )
