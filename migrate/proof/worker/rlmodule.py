"""An RLModule, called as an env runner calls it step by step and as a learner does on batches."""

from typing import Any, Dict, Sequence
from unittest import mock

import gymnasium
import numpy as np
import torch
import tree
from ray.rllib.core.rl_module import RLModuleSpec
from ray.rllib.models import MODEL_DEFAULTS

from rnn_migrate.proof.worker import batches, spaces
from rnn_migrate.proof.worker.project import Project
from rnn_migrate.proof.worker.pytorch import TorchRunner, as_array, raw_batch
from rnn_migrate.proof.worker.records import Description, Json
from rnn_migrate.proof.worker.runner import Arrays, numbered, state_in


class ModuleRunner(TorchRunner):
    model_class: Any
    observation_space: Any
    action_space: Any
    takes_raw_observations = False

    def __init__(self, model: Any = None) -> None:
        self.model = model

    @classmethod
    def from_project(cls, project: Project, setup: Json) -> "ModuleRunner":
        """On the environment's own observations, or else on what FlattenObservations gives."""
        failures = []
        for is_raw in (True, False):
            self = cls()
            self.model_class, self.setup, self.takes_raw_observations = (
                project.load_class(),
                setup,
                is_raw,
            )
            self.observation_space = spaces.to_gym(setup["observation"], gymnasium.spaces)
            self.action_space = spaces.to_gym(setup["action"], gymnasium.spaces)
            if setup["config"].get("custom_action_dist"):
                project.run_registrations()
            try:
                self.build()
                return self
            except Exception as error:
                failures.append(error)
        raise failures[0]

    def construct(self) -> Any:
        np.random.seed(0)
        space = self.observation_space
        config = spaces.with_gym_spaces(self.setup["config"], gymnasium.spaces)
        if not self.takes_raw_observations:
            space = gymnasium.spaces.Box(-np.inf, np.inf, (gymnasium.spaces.flatdim(space),))
        # A port by hand usually reads its own options beside RLlib's.
        own = {k: v for k, v in config["custom_model_config"].items() if k not in MODEL_DEFAULTS}
        config = {"max_seq_len": 20, **own, **config}
        if self.setup["assumes_sharing"] and not config["vf_share_layers"]:
            del config["vf_share_layers"]  # No config of the user's has it, so the module must.
        return RLModuleSpec(self.model_class, space, self.action_space, model_config=config).build()

    def describe(self) -> Description:
        return super().describe()._replace(flattened=not self.takes_raw_observations)

    def preprocess(self, observation: Any) -> Any:
        if self.takes_raw_observations:
            return spaces.flatten(self.setup["observation"], observation)
        return gymnasium.spaces.flatten(self.observation_space, observation)

    def observe(self, rows: Any) -> Any:
        return raw_batch(self.setup["observation"], rows) if self.takes_raw_observations else rows

    @torch.no_grad()
    def act(self, inputs: Arrays, explore: bool = False) -> Arrays:
        tensors = self.prepare(inputs, False)
        forward = self.model.forward_exploration if explore else self.model.forward_inference
        outputs = self._outputs(forward(self._batch(tensors, learning=False)), tensors)
        return {key: as_array(tensor) for key, tensor in outputs.items()}

    def call(self, inputs: Arrays, training: Any) -> Arrays:
        is_one_step = len(inputs["prev_rewards"]) == len(inputs["seq_lens"])
        batch = self._batch(inputs, learning=training or not is_one_step)
        forward = self.model.forward_train if training else self.model.forward_inference
        self.found = found = forward(batch)
        return self._outputs(found, inputs, found.get("embeddings") if training else None)

    def has_custom_loss(self) -> bool:
        return hasattr(self.model, "compute_self_supervised_loss")

    def custom_loss(self, policy_loss: Any, columns: Arrays) -> Any:
        learner = mock.Mock(adds_custom_loss=False)
        learner.compute_loss_for_module.return_value = policy_loss
        batch = self._batch(columns, learning=True, more=batches.LEARNED_FROM)
        return self.model.compute_self_supervised_loss(
            learner=learner,
            module_id="default_policy",
            config=None,
            batch=batch,
            fwd_out=self.found,
        )

    def values_alone(self, inputs: Arrays) -> Any:
        return self._values(self.prepare(inputs, False), None)

    def _batch(self, inputs: Arrays, learning: bool, more: Sequence[str] = ()) -> Arrays:
        """A module with state gets a time axis. Only a learner says how long the sequences are."""
        keys = [*batches.keys_for(self.model), *(("actions", *more) if learning else ())]
        batch, state = {key: inputs[key] for key in keys if key in inputs}, state_in(inputs)
        if not state:
            return batch
        lengths = inputs["seq_lens"]
        batch = tree.map_structure(lambda rows: rows.unflatten(0, (len(lengths), -1)), batch)
        batch["state_in"] = _nested_as(self.model.get_initial_state(), state)
        if learning:
            steps = torch.arange(batch["prev_rewards"].shape[1])
            batch.update(seq_lens=lengths, loss_mask=steps < lengths[:, None])
        return batch

    def _outputs(self, found: Arrays, inputs: Arrays, embeddings: Any = None) -> Arrays:
        outputs = {"logits": _rows(found["action_dist_inputs"], inputs)}
        if hasattr(self.model, "compute_values"):
            outputs["values"] = self._values(inputs, embeddings)
        state = _leaves(found.get("state_out", {}), self.model.get_initial_state())
        return {**outputs, **numbered("state_out", state)}

    def _values(self, inputs: Arrays, embeddings: Any) -> Any:
        batch = self._batch(inputs, learning=True)
        return _rows(self.model.compute_values(batch, embeddings=embeddings), inputs)

    def initial_state(self) -> Any:
        state = self.model.get_initial_state()
        return [as_array(part) for part in _leaves(state, state)]


def _rows(tensor: Any, inputs: Arrays) -> Any:
    """A tensor whose leading axes are not [sequences, steps] keeps the shape that gives it away."""
    count = len(inputs["seq_lens"])
    if not state_in(inputs):
        return tensor
    has_time_axis = tensor.shape[:2] == (count, len(inputs["prev_rewards"]) // count)
    return tensor.flatten(0, 1) if has_time_axis else tensor[None]


def _leaves(state: Any, like: Any) -> Any:
    """In the order of `like`. `tree` would sort the keys, and so put "c" before "h"."""
    if not isinstance(like, (dict, list, tuple)):
        return [state]
    keys = [key for key in like if key in state] if isinstance(like, dict) else range(len(like))
    return [leaf for key in keys for leaf in _leaves(state[key], like[key])]


def _nested_as(like: Any, leaves: Any) -> Any:
    """The inverse of `_leaves`. It uses `leaves` up."""
    if isinstance(like, dict):
        nested: Dict[Any, Any] = {key: _nested_as(part, leaves) for key, part in like.items()}
        return nested
    if isinstance(like, (list, tuple)):
        return type(like)(_nested_as(part, leaves) for part in like)
    return leaves.pop(0)
