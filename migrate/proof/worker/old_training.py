"""Takes a few steps of real old RLlib's own training on one batch, and records what they did."""

import copy
import importlib
import pickle
from typing import Any, Dict, List, Optional

import numpy as np

from rnn_migrate.proof.worker import probes, spaces
from rnn_migrate.proof.worker.project import Project

Json = Dict[str, Any]
_TERMS = {"policy_entropy": "entropy"}  # A3C's name for it
_LOGITS = ("action_dist_inputs", "behaviour_logits")
_DRIFT = 0.1  # The batch comes from weights that are this far off, so that ratios are not 1.


def record(
    target: Optional[Json], setup: Json, config: Json, weights: str, plan: Json, out: str
) -> None:
    """Without a `target` the model is RLlib's own. `plan` is a `Lesson`, as plain data."""
    import tensorflow

    tf = getattr(tensorflow.compat, "v1", tensorflow)
    probes.pin_noise(tf, False, False)
    probes.reset_keras(tf)
    with tf.Graph().as_default(), tf.Session() as session, np.load(weights) as saved:
        tf.set_random_seed(0)
        trainee = _Trainee(tf, session, target, setup, config, dict(saved))
        trainee.policy.on_global_var_update({"timestep": plan["timestep"]})
        rounds = [trainee.take_round(plan, scale) for scale in plan["reward_scales"]]
    with open(out, "wb") as file:
        pickle.dump(_plain(rounds), file, protocol=2)


def _plain(value: Any) -> Any:
    """Without NumPy's classes, whose pickles do not pass between its releases."""
    if isinstance(value, (np.ndarray, np.generic)):
        return ("array", value.dtype.str, value.shape, value.tobytes())
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value


class _Trainee:
    def __init__(
        self, tf: Any, session: Any, target: Optional[Json], setup: Json, given: Json, saved: Json
    ) -> None:
        import gym
        from ray.rllib.agents.registry import get_agent_class
        from ray.rllib.models import ModelCatalog

        self.session, self.setup, self.saved = session, setup, saved
        trainer = get_agent_class(setup["algorithm"])
        config = copy.deepcopy(trainer._default_config)
        config.update({key: value for key, value in given.items() if key in config})
        config["model"] = dict(trainer._default_config["model"], **setup["config"])
        config["vf_share_layers"] = config["model"].get("vf_share_layers", False)
        config["entropy_coeff"] = float(config.get("entropy_coeff", 0))  # as the trainer did
        config["worker_index"] = 0
        if target:
            project = Project(target, None)
            project.install()
            ModelCatalog.register_custom_model("trainee", project.load_class())
            config["model"]["custom_model"] = "trainee"
            if config["model"].get("custom_action_dist"):
                project.run_registrations()
        raw = spaces.to_gym(setup["observation"], gym.spaces)
        self.preprocessor = ModelCatalog.get_preprocessor_for_space(raw)
        action = spaces.to_gym(setup["action"], gym.spaces)
        kind = getattr(trainer, "_policy", None) or trainer._policy_graph
        with tf.variable_scope("default_policy"):
            self.policy = kind(self.preprocessor.observation_space, action, config)
        self.policy._stats_fetches["total_loss"] = self.policy._loss
        self.variables = {v.op.name: v for v in tf.global_variables() if v.op.name in saved}
        for _, variable in self.policy._grads_and_vars:
            if variable.op.name not in saved:
                raise ValueError("the checkpoint does not hold " + variable.op.name)

    def take_round(self, plan: Json, reward_scale: float) -> Json:
        rng = np.random.RandomState(0)
        self._load({name: x * (1 + _DRIFT * rng.randn(*x.shape)) for name, x in self._trained()})
        pieces = [self._sample(piece, plan, reward_scale, rng) for piece in plan["pieces"]]
        self._load(self.saved)
        for piece in pieces:
            self._evaluate(piece)
        batch = self._train_batch(pieces)
        shifts = (plan["value_shift"] * rng.randn(batch.count)).astype(np.float32)
        if self.setup["algorithm"] == "PPO":
            advantages = batch["advantages"]
            batch["advantages"] = (advantages - advantages.mean()) / max(1e-4, advantages.std())
            batch["vf_preds"] = batch["vf_preds"] + shifts
        second_moments = self._prime_adam(batch, plan)
        self._load(self.saved)
        steps = [self.policy.learn_on_batch(batch)["learner_stats"] for _ in range(plan["steps"])]
        after = self.session.run(self.variables)
        return {
            "pieces": pieces,
            "value_shifts": shifts,
            "second_moments": second_moments,
            "terms": [
                {_TERMS.get(k, k): float(v) for k, v in stats.items() if isinstance(v, np.floating)}
                for stats in steps
            ],
            "changes": {name: after[name] - self.saved[name] for name in after},
        }

    def _trained(self) -> List[Any]:
        return [(v.op.name, self.saved[v.op.name]) for _, v in self.policy._grads_and_vars]

    def _load(self, arrays: Json) -> None:
        for name, variable in self.variables.items():
            variable.load(arrays.get(name, self.saved[name]), self.session)

    def _act(self, piece: Json, step: int, state: List[Any]) -> Any:
        keys = ("obs", "prev_actions", "prev_rewards")
        obs, action, reward = ([piece[key][step]] for key in keys)
        return self.policy.compute_actions(obs, [[part] for part in state], action, reward)

    def _sample(self, shape: Json, plan: Json, reward_scale: float, rng: Any) -> Json:
        length, seed = shape["length"], int(rng.randint(10**6))
        raw = spaces.draw(self.setup["observation"], np.random.RandomState(seed), length + 1)
        rewards = (reward_scale * (0.5 + rng.randn(length))).astype(np.float32)
        if plan["clip_rewards"]:
            limit = plan["clip_rewards"]
            rewards = np.sign(rewards) if limit is True else np.clip(rewards, -limit, limit)
        piece = dict(shape, seed=seed, rewards=rewards)
        piece["obs"] = np.array([self.preprocessor.transform(one) for one in raw])
        piece["prev_rewards"] = np.append(np.float32(0), rewards[:-1])
        actions = [np.zeros_like(spaces.draw_actions(self.setup["action"], rng, 1)[0])]
        state, fetched = self.policy.get_initial_state(), []
        for step in range(length):
            action, state, extra = self._act(dict(piece, prev_actions=actions), step, state)
            actions.append(_first_action(action))
            state = [part[0] for part in state]
            fetched.append(extra)
        piece["prev_actions"], piece["actions"] = np.array(actions[:-1]), np.array(actions[1:])
        columns = {key: np.concatenate([extra[key] for extra in fetched]) for key in fetched[0]}
        if "action_prob" in columns:
            piece["action_logp"] = columns.get("action_logp", np.log(columns["action_prob"]))
        for key in set(_LOGITS) & set(columns):
            piece["logits"] = columns[key]
        return piece

    def _evaluate(self, piece: Json) -> None:
        """Values and states are those of the weights that are trained, as a learner finds them."""
        states, values = [self.policy.get_initial_state()], []
        for step in range(piece["length"]):
            _, state, extra = self._act(piece, step, states[-1])
            states.append([part[0] for part in state])
            values.append(extra.get("vf_preds", [0.0])[0])
        piece["vf_preds"] = np.array(values, np.float32)
        piece["states"] = [np.array(column, np.float32) for column in zip(*states)]

    def _train_batch(self, pieces: List[Json]) -> Any:
        sample_batch = importlib.import_module("ray.rllib.evaluation").SampleBatch
        batches = []
        for number, piece in enumerate(pieces):
            length = piece["length"]
            same = ("actions", "prev_actions", "rewards", "prev_rewards", "vf_preds", "action_logp")
            columns = {key: piece[key] for key in same if key in piece}
            columns.update(obs=piece["obs"][:-1], new_obs=piece["obs"][1:], t=np.arange(length))
            columns["dones"] = (columns["t"] == length - 1) & (piece["end"] != "cut")
            columns["eps_id"] = columns["unroll_id"] = np.full(length, number)
            columns["agent_index"] = np.zeros(length, np.int64)
            if "action_logp" in piece:
                columns["action_prob"] = np.exp(piece["action_logp"])
            columns.update({key: piece["logits"] for key in _LOGITS if "logits" in piece})
            for index, states in enumerate(piece["states"]):
                columns["state_in_%d" % index] = states[:-1]
                columns["state_out_%d" % index] = states[1:]
            batches.append(self.policy.postprocess_trajectory(sample_batch(columns), {}, None))
        return sample_batch.concat_samples(batches)

    def _prime_adam(self, batch: Any, plan: Json) -> Json:
        """From a fresh start its step is the gradient's sign, which hides the gradient's size."""
        gradients, again = (self._gradients(batch) for _ in range(2))
        if not all(np.isfinite(gradient).all() for gradient in gradients):
            raise ValueError("its gradients on random inputs are not finite")
        if not all(np.allclose(a, b, 1e-3, 1e-6) for a, b in zip(gradients, again)):
            raise ValueError("it draws random numbers in training")
        optimizer = self.policy._optimizer
        if "v" not in optimizer.get_slot_names():
            return {}
        squares = [float(np.mean(np.square(gradient))) for gradient in gradients]
        moments = {}
        for square, (_, variable) in zip(squares, self.policy._grads_and_vars):
            # The floor keeps a gradient that is only rounding error from taking a full step.
            moment = np.float32(1e-3 * max(square, 1e-7 * max(squares)))
            moments[variable.op.name] = moment
            for name, value in (("m", 0), ("v", moment)):
                filled = np.full(variable.shape.as_list(), value, np.float32)
                optimizer.get_slot(variable, name).load(filled, self.session)
        for power, beta in zip(optimizer._get_beta_accumulators(), (0.9, 0.999)):
            power.load(beta ** (plan["adam_steps"] + 1), self.session)
        return moments

    def _gradients(self, batch: Any) -> List[Any]:
        self._load(self.saved)
        return [getattr(one, "values", one) for one in self.policy.compute_gradients(batch)[0]]


def _first_action(actions: Any) -> Any:
    """As it stands in a sample batch, where a Tuple is one row of numbers."""
    parts = getattr(actions, "batches", actions)
    if isinstance(parts, (list, tuple)):
        return np.concatenate([np.ravel(part[0]) for part in parts]).astype(np.float32)
    return actions[0]
