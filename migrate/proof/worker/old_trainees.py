"""A policy of real old RLlib, with its weights, its optimizer and its loss within reach."""

import copy
import re
import tempfile
from typing import Any, Dict, List, Optional

import numpy as np

from rnn_migrate.proof.worker import probes, spaces, stock
from rnn_migrate.proof.worker.project import Project

Json = Dict[str, Any]


def trainee_for(target: Optional[Json], setup: Json, given: Json, names: List[str]) -> Any:
    """Without a `target` the model is RLlib's own, and `given` holds its config and framework."""
    if target:
        return InGraph(_custom_policy(target, setup, given), names)
    stock.stay_in_this_process()
    algorithm, observation = setup["algorithm"], setup["observation"]
    environment = stock.environment_of(stock.Noise(observation), observation, setup["action"])
    config = stock.trainer_config(algorithm, dict(given, seed=0))
    with tempfile.TemporaryDirectory() as logs:
        trainer = stock.build(algorithm, environment, config, logs)
    (policy,) = stock.local_worker(trainer).policy_map.values()
    return InPyTorch(policy) if given["framework"] == "torch" else InGraph(policy, names)


def _custom_policy(target: Json, setup: Json, given: Json) -> Any:
    """Built without a trainer, which would want the class to be picklable."""
    import gym
    import tensorflow
    from ray.rllib.agents.registry import get_agent_class
    from ray.rllib.models import ModelCatalog

    tf = getattr(tensorflow.compat, "v1", tensorflow)
    probes.pin_noise(tf, False, False)
    probes.reset_keras(tf)
    trainer = get_agent_class(setup["algorithm"])
    config = copy.deepcopy(trainer._default_config)
    config.update({key: value for key, value in given.items() if key in config}, worker_index=0)
    config["model"].update(setup["config"], custom_model="trainee")
    config["vf_share_layers"] = config["model"].get("vf_share_layers", False)
    config["entropy_coeff"] = float(config.get("entropy_coeff", 0))  # as the trainer did
    raw, action = (spaces.to_gym(setup[key], gym.spaces) for key in ("observation", "action"))
    observation = ModelCatalog.get_preprocessor_for_space(raw).observation_space
    kind = getattr(trainer, "_policy", None) or trainer._policy_graph
    with tf.Graph().as_default(), tf.Session().as_default():
        tf.set_random_seed(0)
        project = Project(target, None)
        project.install()
        ModelCatalog.register_custom_model("trainee", project.load_class())
        if config["model"].get("custom_action_dist"):
            project.run_registrations()
        with tf.variable_scope("default_policy"):
            return kind(observation, action, config)


def _local(name: str) -> str:
    """Without the scopes around the model, which changed between releases."""
    return re.sub(r"^default_policy/((default_model|func)/)?", "", name)


class InGraph:
    def __init__(self, policy: Any, names: List[str]) -> None:
        """A variable goes by its name among `names`, where it has one."""
        self.policy, self.session = policy, policy._sess
        known = {_local(name): name for name in names}

        def name_of(variable: Any) -> str:
            return str(known.get(_local(variable.op.name), variable.op.name))

        self.variables = {name_of(v): v for v in self.session.graph.get_collection("variables")}
        pairs = policy._grads_and_vars
        pairs = pairs[0] if isinstance(pairs[0], list) else pairs  # later, for each optimizer
        self.trained = [name_of(variable) for _, variable in pairs]
        policy._stats_fetches["with_custom_loss"] = policy._loss

    def read(self, names: List[str]) -> Json:
        return dict(self.session.run({n: self.variables[n] for n in names if n in self.variables}))

    def write(self, arrays: Json) -> None:
        for name in set(arrays) & set(self.variables):
            self.variables[name].load(arrays[name], self.session)

    def gradients(self, batch: Any) -> List[Any]:
        gradients, _ = self.policy.compute_gradients(batch)
        gradients = gradients[0] if isinstance(gradients[0], list) else gradients
        return [getattr(one, "values", one) for one in gradients]

    def start_adam(self, steps: int, second_moments: Json) -> None:
        optimizer = self.policy._optimizer
        if "v" not in optimizer.get_slot_names():
            return
        for trained, second in second_moments.items():
            variable = self.variables[trained]
            for name, value in (("m", 0), ("v", second)):
                filled = np.full(variable.shape.as_list(), value, np.float32)
                optimizer.get_slot(variable, name).load(filled, self.session)
        with self.session.graph.as_default():
            for power, beta in zip(optimizer._get_beta_accumulators(), (0.9, 0.999)):
                power.load(beta ** (steps + 1), self.session)

    def learn(self, batch: Any) -> Json:
        stats = self.policy.learn_on_batch(batch)["learner_stats"]
        return dict(stats, total_loss=stats["with_custom_loss"])


class InPyTorch:
    def __init__(self, policy: Any) -> None:
        self.policy, self.model = policy, policy.model
        self.weights = dict(self.model.named_parameters())
        self.trained = [name for name, weight in self.weights.items() if weight.requires_grad]
        self.totals: Json = {}
        self.model.custom_loss = self._note_total

    def _note_total(self, loss: Any, *_: Any) -> Any:
        self.totals["total_loss"] = float(loss[0] if isinstance(loss, list) else loss)
        return loss

    def read(self, names: List[str]) -> Json:
        return {n: x.numpy().copy() for n, x in self.model.state_dict().items() if n in names}

    def write(self, arrays: Json) -> None:
        for name, tensor in self.model.state_dict().items():
            if name in arrays:
                tensor.copy_(tensor.new_tensor(arrays[name]))

    def gradients(self, batch: Any) -> List[Any]:
        self.policy.compute_gradients(batch)
        found = (self.weights[name].grad for name in self.trained)
        return [np.zeros(1) if one is None else one.numpy().copy() for one in found]

    def start_adam(self, steps: int, second_moments: Json) -> None:
        import torch

        optimizer = getattr(self.policy, "_optimizers", None) or [self.policy._optimizer]
        for name, second in second_moments.items() if "betas" in optimizer[0].defaults else ():
            weight = self.weights[name]
            optimizer[0].state[weight] = {
                "step": torch.tensor(float(steps)),
                "exp_avg": torch.zeros_like(weight),
                "exp_avg_sq": torch.full_like(weight, float(second)),
            }

    def learn(self, batch: Any) -> Json:
        stats = self.policy.learn_on_batch(batch)["learner_stats"]
        return dict(stats, **self.totals)
