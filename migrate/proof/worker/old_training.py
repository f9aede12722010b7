"""Takes a few steps of real old RLlib's own training on one batch, and records what they did."""

import importlib
import pickle
from typing import Any, Dict, List, Optional

import numpy as np

from rnn_migrate.proof.worker import old_trainees, spaces, stock

Json = Dict[str, Any]
_TERMS = ("total_loss", "policy_loss", "vf_loss", "entropy", "policy_entropy", "kl")
_LOGITS = ("action_dist_inputs", "behaviour_logits")
_DRIFT = 0.1  # The batch comes from weights that are this far off, so that ratios are not 1.


def record(
    target: Optional[Json], setup: Json, config: Json, weights: str, plan: Json, out: str
) -> str:
    """`plan` is a `Lesson`, as plain data. Returns the release that ran."""
    import ray

    with np.load(weights) as saved:
        trainee = old_trainees.trainee_for(target, setup, config, saved.files)
        lesson = _Lesson(trainee, setup, plan, dict(saved))
    trainee.policy.on_global_var_update({"timestep": plan["timestep"]})
    rounds = [lesson.take_round(scale) for scale in plan["reward_scales"]]
    with open(out, "wb") as file:
        pickle.dump(_plain(rounds), file, protocol=3)
    return str(ray.__version__)


def _plain(value: Any) -> Any:
    """Without NumPy's classes, whose pickles do not pass between its releases."""
    if isinstance(value, (np.ndarray, np.generic)):
        return (value.dtype.str, value.shape, value.tobytes())
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value


class _Lesson:
    def __init__(self, trainee: Any, setup: Json, plan: Json, saved: Json) -> None:
        from ray.rllib.models import ModelCatalog

        self.trainee, self.policy = trainee, trainee.policy
        self.setup, self.plan, self.saved = setup, plan, saved
        raw = spaces.to_gym(setup["observation"], stock.gym_module().spaces)
        transform = ModelCatalog.get_preprocessor_for_space(raw).transform
        self.preprocess = lambda one: np.asarray(transform(one), np.float32)
        if self.policy.config.get("_disable_preprocessor_api"):
            if setup["observation"]["children"]:
                raise ValueError("its observation is nested, and has no preprocessor")
            self.preprocess = lambda one: np.asarray(one, raw.dtype)
        missing = [name for name in trainee.trained if name not in saved]
        if missing:
            raise ValueError("the checkpoint does not hold " + missing[0])

    def take_round(self, reward_scale: float) -> Json:
        trainee, saved, rng = self.trainee, self.saved, np.random.RandomState(0)
        trainee.write(saved)
        factors = {name: 1 + _DRIFT * rng.randn(*saved[name].shape) for name in trainee.trained}
        trainee.write({name: saved[name] * factor for name, factor in factors.items()})
        pieces = [self._sample(piece, reward_scale, rng) for piece in self.plan["pieces"]]
        trainee.write(saved)
        for piece in pieces:
            self._evaluate(piece)
        batch = self._train_batch(pieces)
        shifts = (self.plan["value_shift"] * rng.randn(batch.count)).astype(np.float32)
        if self.setup["algorithm"] == "PPO":
            advantages = batch["advantages"]
            batch["advantages"] = (advantages - advantages.mean()) / max(1e-4, advantages.std())
            batch["vf_preds"] = batch["vf_preds"] + shifts
        second_moments = self._second_moments(batch)
        trainee.start_adam(self.plan["adam_steps"], second_moments)
        # Later releases pad a batch in place.
        steps = [trainee.learn(batch.copy()) for _ in range(self.plan["steps"])]
        return {
            "pieces": pieces,
            "value_shifts": shifts,
            "second_moments": second_moments,
            "terms": [self._terms(stats) for stats in steps],
            "changes": {name: x - saved[name] for name, x in trainee.read(list(saved)).items()},
        }

    def _terms(self, stats: Json) -> Dict[str, float]:
        """Beyond PPO's, only the earliest graphs reported them as the sums that are in the loss."""
        are_sums = stock.release() < (1, 0) and isinstance(self.trainee, old_trainees.InGraph)
        names = _TERMS if are_sums or self.setup["algorithm"] == "PPO" else _TERMS[:1]
        found = {name: float(stats[name]) for name in names if name in stats}
        return {name.replace("policy_entropy", "entropy"): found[name] for name in found}

    def _act(self, piece: Json, step: int, state: List[Any]) -> Any:
        keys = ("obs", "prev_actions", "prev_rewards")
        obs, action, reward = (np.array([piece[key][step]]) for key in keys)
        state = [np.array(part)[None] for part in state]
        actions, state, extra = stock.act(self.policy, obs, state, action, reward)
        return _first_action(actions), [np.array(part[0]) for part in state], extra

    def _sample(self, shape: Json, reward_scale: float, rng: Any) -> Json:
        length, seed, limit = shape["length"], int(rng.randint(10**6)), self.plan["clip_rewards"]
        raw = spaces.draw(self.setup["observation"], np.random.RandomState(seed), length + 1)
        rewards = (reward_scale * (0.5 + rng.randn(length))).astype(np.float32)
        if limit:
            rewards = np.sign(rewards) if limit is True else np.clip(rewards, -limit, limit)
        piece = dict(shape, seed=seed, rewards=rewards)
        piece["obs"] = np.array([self.preprocess(one) for one in raw])
        piece["prev_rewards"] = np.append(np.float32(0), rewards[:-1])
        actions = [np.zeros_like(spaces.draw_actions(self.setup["action"], rng, 1)[0])]
        state, fetched = self.policy.get_initial_state(), []
        for step in range(length):
            action, state, extra = self._act(dict(piece, prev_actions=actions), step, state)
            actions.append(action)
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
        states, values = [[np.array(part) for part in self.policy.get_initial_state()]], []
        for step in range(piece["length"]):
            _, state, extra = self._act(piece, step, states[-1])
            states.append(state)
            values.append(extra.get("vf_preds", [0.0])[0])
        piece["vf_preds"] = np.array(values, np.float32)
        piece["states"] = [np.array(column, np.float32) for column in zip(*states)]

    def _train_batch(self, pieces: List[Json]) -> Any:
        sample_batch = importlib.import_module("ray.rllib.evaluation").SampleBatch
        batches = []
        for number, piece in enumerate(pieces):
            columns = columns_of(piece, piece["obs"], number)
            if stock.release() < (2, 3):
                columns["dones"] = columns.pop("terminateds") | columns.pop("truncateds")
            if "logits" in piece:
                columns["behaviour_logits"] = piece["logits"]
            if "action_logp" in piece:
                columns["action_prob"] = np.exp(piece["action_logp"])
            batches.append(self.policy.postprocess_trajectory(sample_batch(columns), {}, None))
        module = importlib.import_module(sample_batch.__module__)
        return getattr(module, "concat_samples", sample_batch.concat_samples)(batches)

    def _second_moments(self, batch: Any) -> Json:
        """From a fresh start Adam's step is the gradient's sign, which hides its size."""
        found = []
        for _ in range(2):
            found.append(self.trainee.gradients(batch.copy()))
            self.trainee.write(self.saved)  # Batch norm may have moved its statistics.
        if not all(np.isfinite(gradient).all() for gradient in found[0]):
            raise ValueError("its gradients on random inputs are not finite")
        if not all(np.allclose(first, second, 1e-3, 1e-6) for first, second in zip(*found)):
            raise ValueError("it draws random numbers in training")
        squares = [float(np.mean(np.square(gradient))) for gradient in found[0]]
        # The floor keeps a gradient that is only rounding error from taking a full step.
        moments = (np.float32(1e-3 * max(square, 1e-7 * max(squares))) for square in squares)
        return dict(zip(self.trainee.trained, moments))


def columns_of(piece: Json, observations: Any, number: int) -> Json:
    """A piece as a sample batch's columns, under today's names."""
    steps = np.arange(piece["length"])
    same = ("actions", "prev_actions", "rewards", "prev_rewards", "vf_preds", "action_logp")
    columns = {key: piece[key] for key in same if key in piece}
    columns.update(obs=observations[:-1], new_obs=observations[1:], t=steps)
    for key, end in (("terminateds", "terminated"), ("truncateds", "time limit")):
        columns[key] = (steps == steps[-1]) & (piece["end"] == end)
    columns["eps_id"] = columns["unroll_id"] = np.full_like(steps, number)
    columns["agent_index"] = np.zeros_like(steps)
    if "logits" in piece:
        columns["action_dist_inputs"] = piece["logits"]
    for index, states in enumerate(piece["states"]):
        columns["state_in_%d" % index], columns["state_out_%d" % index] = states[:-1], states[1:]
    return columns


def _first_action(actions: Any) -> Any:
    """As it stands in a sample batch, where a Tuple or a Dict is one row of numbers."""
    parts = getattr(actions, "batches", actions)
    parts = list(parts.values()) if isinstance(parts, dict) else parts
    if isinstance(parts, (list, tuple)):
        return np.concatenate([np.ravel(part[0]) for part in parts]).astype(np.float32)
    return actions[0]
