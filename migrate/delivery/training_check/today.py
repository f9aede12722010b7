"""Runs in a worker: trains a converted folder's policy or learner, with no cluster."""

from __future__ import annotations

import importlib
import pickle
import sys
import warnings
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import tree
from ray.rllib.algorithms.impala import ImpalaConfig
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.execution.rollout_ops import standardize_fields
from ray.rllib.models import ModelCatalog
from ray.rllib.policy.sample_batch import SampleBatch, concat_samples
from ray.rllib.utils.policy import create_policy_for_framework
from ray.rllib.utils.tf_utils import get_tf_eager_cls_if_necessary

from rnn_migrate.delivery.training_check.lesson import Round
from rnn_migrate.knowledge.releases import DEFAULT_POLICY
from rnn_migrate.proof.worker import probes, spaces
from rnn_migrate.proof.worker.old_training import columns_of
from rnn_migrate.proof.worker.project import Project
from rnn_migrate.runtime import new_stack, old_stack
from rnn_migrate.runtime.converted import Converted
from rnn_migrate.runtime.progress_files import Adam, Progress

Json = dict[str, Any]
_TERMS = {"mean_kl_loss": "kl"}  # a learner's name for it


def train(
    folder: str, policy_id: str, framework: str, port: Json | None, setup: Json, task: str, out: str
) -> bool:
    """False if `Converted` would warn against this framework."""
    plan, rounds = pickle.loads(Path(task).read_bytes())
    converted = _alone(folder, policy_id)
    config = (ImpalaConfig if converted.settings["runs_on"] == "IMPALA" else PPOConfig)()
    config.framework(framework).resources(num_gpus=0)
    if port:
        probes.pin_noise(importlib.import_module("tensorflow"), False, False)
        project = Project(port, None)
        project.install()
        config.training(model={"custom_model": project.load_class()})
        if converted.policies[DEFAULT_POLICY]["model"].get("custom_action_dist"):
            project.run_registrations()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        converted.configure(config)
    if any("custom_loss" in str(warning.message) for warning in caught):
        return False
    side = (_Learner if converted.target == "rlmodule" else _Policy)(converted, config, setup)
    results = [side.take_round(plan, given) for given in rounds]
    Path(out).write_bytes(pickle.dumps(results))
    return True


def _alone(folder: str, policy_id: str) -> Converted:
    """One policy, as it was saved but for its filter and its progress."""
    converted = Converted(folder, any_key_order=True)
    entry = converted.policies[policy_id]
    converted.policies = {DEFAULT_POLICY: {**entry, "filter": None, "progress": {}}}
    for name in converted.settings["files"]:  # An earlier folder may have stood in this place.
        if name.endswith(".py"):
            sys.modules.pop(name.removesuffix(".py"), None)
    return converted


class _Side:
    def __init__(self, converted: Converted, config: Any, setup: Json) -> None:
        self.config, self.setup = config, setup
        self.folder, self.entry = converted.folder, converted.policies[DEFAULT_POLICY]
        raw = spaces.to_gym(setup["observation"], gymnasium.spaces)
        self.preprocessor = ModelCatalog.get_preprocessor_for_space(raw)
        self.action_space = spaces.to_gym(setup["action"], gymnasium.spaces)

    def take_round(self, plan: Json, given: Json) -> Round:
        adam = Adam(plan["adam_steps"], {}, given["second_moments"])
        self.start(Progress(plan["timestep"], self.config.get("kl_coeff", None), adam))
        before = self.weights()
        batch = self.train_batch(given["pieces"], given["value_shifts"])
        steps = [self.step(batch) for _ in range(plan["steps"])]
        terms = [{_TERMS.get(k, k): float(v) for k, v in stats.items()} for stats in steps]
        return Round(terms, {key: x - before[key] for key, x in self.weights().items()})

    def observations(self, piece: Json) -> np.ndarray:
        rng = np.random.RandomState(piece["seed"])
        raw = spaces.draw(self.setup["observation"], rng, piece["length"] + 1)
        return np.array([self.preprocessor.transform(one) for one in raw])

    def start(self, progress: Progress) -> None:
        raise NotImplementedError

    def weights(self) -> dict[str, np.ndarray]:
        raise NotImplementedError

    def train_batch(self, pieces: list[Json], value_shifts: np.ndarray) -> Any:
        raise NotImplementedError

    def step(self, batch: Any) -> Json:
        raise NotImplementedError


class _Policy(_Side):
    def __init__(self, converted: Converted, config: Any, setup: Json) -> None:
        super().__init__(converted, config, setup)
        kind = config.algo_class.get_default_policy_class(config)
        kind = get_tf_eager_cls_if_necessary(kind, config)
        flat = self.preprocessor.observation_space
        self.policy = create_policy_for_framework(
            DEFAULT_POLICY, kind, config, flat, self.action_space
        )

    def start(self, progress: Progress) -> None:
        self.variables = old_stack.load_weights(self.policy, self.folder / self.entry["weights"])
        old_stack.resume_policy(self.policy, self.variables, progress)
        if self.policy.framework == "tf":  # Only a graph calls custom_loss, and its stats omit it.
            self.policy._stats_fetches["total_loss"] = self.policy._loss

    def weights(self) -> dict[str, np.ndarray]:
        if self.policy.framework == "torch":
            return {key: x.numpy().copy() for key, x in self.policy.model.state_dict().items()}
        session = self.policy.get_session()
        arrays = session.run(self.variables) if session else self.variables
        return {key: np.array(array) for key, array in arrays.items()}

    def train_batch(self, pieces: list[Json], value_shifts: np.ndarray) -> Any:
        if self.policy.framework == "torch":  # as acting leaves it, when a runner asks for values
            self.policy.model.eval()
        parts = [
            SampleBatch(columns_of(piece, self.observations(piece), number))
            for number, piece in enumerate(pieces)
        ]
        batch = concat_samples([self.policy.postprocess_trajectory(part) for part in parts])
        batch = standardize_fields(batch, ["advantages"])
        batch["vf_preds"] = batch["vf_preds"] + value_shifts
        return batch

    def step(self, batch: Any) -> Json:
        stats = self.policy.learn_on_batch(batch.copy())["learner_stats"]
        return {key: value for key, value in stats.items() if np.isscalar(value)}


class _Learner(_Side):
    def __init__(self, converted: Converted, config: Any, setup: Json) -> None:
        super().__init__(converted, config, setup)
        size = int(np.prod(self.preprocessor.observation_space.shape))
        self.space = gymnasium.spaces.Box(-np.inf, np.inf, (size,))
        config.learners(num_learners=0)
        pair = self.space, self.action_space
        self.learner = config.build_learner(spaces={DEFAULT_POLICY: pair, "__env__": pair})
        self.module = self.learner.module[DEFAULT_POLICY]

    def start(self, progress: Progress) -> None:
        self.module.restore_from_path(self.folder / self.entry["weights"])
        new_stack.resume_learner(self.learner, {DEFAULT_POLICY: progress}, progress.timesteps or 0)

    def weights(self) -> dict[str, np.ndarray]:
        return {key: x.numpy().copy() for key, x in self.module.state_dict().items()}

    def train_batch(self, pieces: list[Json], value_shifts: np.ndarray) -> Any:
        import torch
        from ray.rllib.core.learner.training_data import TrainingData

        episodes = TrainingData(episodes=[self._episode(piece) for piece in pieces])
        batch = self.learner._make_batch_if_necessary(episodes).policy_batches
        rows = batch[DEFAULT_POLICY]
        if "vf_preds" in rows:
            rows["vf_preds"] = rows["vf_preds"].clone()
            rows["vf_preds"][rows["loss_mask"]] += torch.tensor(value_shifts)
        return batch

    def _episode(self, piece: Json) -> Any:
        from ray.rllib.env.single_agent_episode import SingleAgentEpisode

        names = {"logits": "action_dist_inputs", "action_logp": "action_logp"}
        outputs = {name: list(piece[key]) for key, name in names.items() if key in piece}
        if piece["states"]:
            initial = self.module.get_initial_state()
            steps = list(zip(*piece["states"], strict=True))[1:]
            outputs["state_out"] = [tree.unflatten_as(initial, list(step)) for step in steps]
        observations = np.float32(self.observations(piece)).reshape(piece["length"] + 1, -1)
        return SingleAgentEpisode(
            observations=list(observations),
            observation_space=self.space,
            actions=[_structured(self.action_space, action) for action in piece["actions"]],
            action_space=self.action_space,
            rewards=list(piece["rewards"]),
            terminated=piece["end"] == "terminated",
            truncated=piece["end"] == "time limit",
            extra_model_outputs=outputs,
            len_lookback_buffer=0,
        ).to_numpy()

    def step(self, batch: Any) -> Json:
        """Not `update`, which would go on to adapt the KL coefficient."""
        _, losses, _ = self.learner._update(batch)
        metrics, names = self.learner.metrics, ("policy_loss", "vf_loss", "entropy", "mean_kl_loss")
        keys = [(DEFAULT_POLICY, name) for name in names if (DEFAULT_POLICY, name) in metrics]
        terms = {key[1]: metrics.peek(key) for key in keys}
        return {**terms, "total_loss": losses[DEFAULT_POLICY].item()}


def _structured(space: Any, action: np.ndarray) -> Any:
    """An episode holds a Tuple action as a tuple."""
    if not isinstance(space, gymnasium.spaces.Tuple):
        return action
    ends = np.cumsum([int(np.prod(part.shape)) for part in space])
    pairs = zip(space, np.split(action, ends[:-1]), strict=True)
    return tuple(values.reshape(part.shape).astype(part.dtype) for part, values in pairs)
