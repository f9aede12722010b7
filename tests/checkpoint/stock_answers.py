"""Loads converted trials as a user would, and prints their errors against real old Ray as JSON.

stock_answers.py TARGET TRIAL ...
"""

import json
import os
import pkgutil
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
from gymnasium import spaces

from rnn_migrate.proof.worker.spaces import to_gym
from rnn_migrate.scenario.spaces import parse_space

GRID = 1 / 64  # as in data/make_stock.py
COLUMNS = ("obs", "prev_actions", "prev_rewards")


def from_catalog(config, framework):
    from ray.rllib.models import MODEL_DEFAULTS, ModelCatalog

    model = {**MODEL_DEFAULTS, **config["model"]}
    model["custom_model"] = pkgutil.resolve_name(config["model_class"])
    observation, action = (
        to_gym(asdict(parse_space(config[key])), spaces)
        for key in ("observation_space", "action_space")
    )
    flat = ModelCatalog.get_preprocessor_for_space(observation).observation_space
    _, width = ModelCatalog.get_action_dist(action, model, framework=framework)
    return ModelCatalog.get_model_v2(flat, action, int(width), model, framework=framework)


def old_stack_step(model, tensor):
    def step(batch, state):
        lengths = tensor(np.ones(len(batch["obs"]), np.int32))
        batch = {key: tensor(column) for key, column in batch.items()}
        logits, state = model(batch, list(map(tensor, state)), lengths)
        return logits, model.value_function(), state

    return step


def load_tf(out, config):
    import tensorflow as tf

    model, weights = from_catalog(config, "tf2"), dict(np.load(out / "default_policy.npz"))
    for variable, array in zip(model.variables(), weights.values(), strict=True):
        variable.assign(array)
    return old_stack_step(model, tf.constant), weights


def load_torch(out, config):
    import torch

    torch.set_grad_enabled(False)
    model = from_catalog(config, "torch")
    model.load_state_dict(torch.load(out / "default_policy.pt", weights_only=True))
    return old_stack_step(model, torch.as_tensor), model.state_dict()


def load_rlmodule(out, config):
    import torch
    from ray.rllib.core.rl_module import RLModule

    torch.set_grad_enabled(False)
    module = RLModule.from_checkpoint(out / "default_policy")

    def step(batch, state):
        batch = {key: torch.tensor(x[:, None] if state else x) for key, x in batch.items()}
        if state:
            batch["state_in"] = {str(i): torch.as_tensor(part) for i, part in enumerate(state)}
        outputs = module.forward_inference(batch)
        module.get_inference_action_dist_cls().from_logits(outputs["action_dist_inputs"])
        state = list(outputs.get("state_out", {}).values())
        return outputs["action_dist_inputs"], module.compute_values(batch), state

    return step, module.state_dict()


def errors(trial, target):
    out, expected = trial / "out", np.load(trial / "expected.npz")
    config = json.loads((out / "config.json").read_text())
    sys.path.insert(0, str(out))
    sys.modules.pop(config["model_class"].partition(":")[0], None)
    step, weights = globals()[f"load_{target}"](out, config)
    state, found = [expected[key] for key in sorted(expected) if "state_in" in key], {}

    def compare(key, new, old):
        found[key] = max(found.get(key, 0), float(abs(np.reshape(new, old.shape) - old).max()))

    for time in range(expected["obs"].shape[1]):
        logits, values, state = step({key: expected[key][:, time] for key in COLUMNS}, state)
        state = [np.asarray(part) for part in state]
        for key, new in (("logits", logits), ("values", values)):
            if key in expected:
                compare(key, np.asarray(new), expected[key][:, time])
    for index, part in enumerate(state):
        compare("state", part, expected[f"state_out_{index}"])
    if (out / "default_policy.adam.npz").exists():
        found["moments"] = misplaced_moments(np.load(out / "default_policy.adam.npz"), weights)
    return found


def misplaced_moments(moments, weights):
    """Adam's one step moved each weight off the grid, against its first moment."""
    count = 0
    for key in (name.removeprefix("first/") for name in moments if name.startswith("first/")):
        first, weight = moments[f"first/{key}"], np.asarray(weights[key])
        is_clear = abs(first) > 1e-6
        moved = weight - np.round(weight / GRID) * GRID
        count += int((np.sign(moved) == np.sign(first))[is_clear].sum())
        count += not np.allclose(moments[f"second/{key}"], first**2 / 10, rtol=1e-3, atol=1e-12)
    return count


if __name__ == "__main__":
    target, *trials = sys.argv[1:]
    os.environ[f"RLLIB_TEST_NO_{'TORCH' if target == 'tf' else 'TF'}_IMPORT"] = "1"
    print(json.dumps({trial: errors(Path(trial), target) for trial in trials}))
