"""Runs in the process that holds the migrated model, once its weights are loaded."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from rnn_migrate.runtime.arrays import keys_for, save_arrays
from rnn_migrate.runtime.converted import Converted


def write_variables(port: Any, path: str) -> dict[str, Any]:
    """Returns the fields of each array's `Place`."""
    listed = port.model.variables()
    variables = dict(zip(keys_for(listed), listed, strict=True))
    save_arrays(Path(path), ((key, variable.numpy()) for key, variable in variables.items()))
    return {
        key: {"position": position, "shape": list(variable.shape)}
        for position, (key, variable) in enumerate(variables.items())
    }


def write_native(port: Any, folder: str, policy_id: str) -> None:
    """A checkpoint that `Policy.from_checkpoint` opens. Building the policy needs no cluster."""
    from ray.rllib.algorithms.ppo import PPO, PPOConfig
    from ray.rllib.connectors.util import create_connectors_for_policy
    from ray.rllib.utils.tf_utils import get_tf_eager_cls_if_necessary

    converted = Converted(folder)
    known = port.model_class if converted.target == "tf" else None
    config = PPOConfig().training(model={"custom_model": known})
    config.framework("tf2" if converted.target == "tf" else "torch")
    converted._for_old_stack(config)
    config.update_from_dict(converted._policy_settings(policy_id, known))
    kind = get_tf_eager_cls_if_necessary(PPO.get_default_policy_class(config), config)
    policy = kind(port.model.obs_space, port.action_space, config.to_dict())
    create_connectors_for_policy(policy, config)
    converted._load(policy, policy_id)
    policy.export_checkpoint(str(Path(folder, policy_id)))
