"""Asks a policy with one of RLlib's own networks for its answers, on any real Ray from 0.6.

No checkpoint is opened here, since Ray would run what it names. The weights arrive as arrays.
"""

import functools
import importlib
import pickle
import re
import tempfile
from typing import Any, Dict, List, Tuple

import numpy as np

from rnn_migrate.proof.worker import spaces
from rnn_migrate.proof.worker.runner import COLUMNS, numbered, state_in

SEQUENCES, STEPS = 3, 4
_LOGITS = ("q_values", "action_dist_inputs", "behaviour_logits", "logits")


def release() -> tuple:
    import ray

    return tuple(int(part) for part in ray.__version__.split(".")[:2])


@functools.lru_cache(None)
def stay_in_this_process() -> None:
    """Ray's other processes each find their address by aiming at a public one."""
    import ray

    def loopback(*args: Any) -> str:
        return "127.0.0.1"

    def no_cluster(*args: Any, **kwargs: Any) -> None:
        raise RuntimeError("this algorithm cannot be built without a cluster")

    for name in ("ray.services", "ray._private.services", "ray.util"):
        try:
            importlib.import_module(name).get_node_ip_address = loopback  # type: ignore[attr-defined]
        except ImportError:
            pass
    if release() < (0, 8):  # Later, even local mode starts a cluster.
        ray.init(local_mode=True)
    else:
        ray.get = list  # of the answers of no remote workers
        ray.put, ray.wait = lambda value: value, lambda waiting, **options: (waiting, [])
    ray.init = no_cluster


def gym_module() -> Any:
    return importlib.import_module("gymnasium" if release() >= (2, 3) else "gym")


class Noise:
    """A task in which nothing depends on the action."""

    def __init__(self, observation: spaces.Space) -> None:
        self.observation, self.rng = observation, np.random.RandomState(0)

    def reset(self) -> Any:
        return spaces.draw(self.observation, self.rng, 1)[0]

    def step(self, action: Any) -> Tuple[Any, float, bool]:
        return self.reset(), self.rng.rand(), bool(self.rng.rand() < 0.1)


def environment_of(task: Any, observation: spaces.Space, action: spaces.Space) -> Any:
    """The class of an environment, for the gym that this Ray takes."""
    gym, is_new = gym_module(), release() >= (2, 3)

    class Environment(gym.Env):  # type: ignore[name-defined]
        def __init__(self) -> None:
            self.observation_space = spaces.to_gym(observation, gym.spaces)
            self.action_space = spaces.to_gym(action, gym.spaces)

        def reset(self, **options: Any) -> Any:
            return (task.reset(), {}) if is_new else task.reset()

        def step(self, action: Any) -> Any:
            return task.step(action) + ((False, {}) if is_new else ({},))

    return Environment


def build(algorithm: str, environment: Any, config: Dict[str, Any], logs: str) -> Any:
    from ray.tune import register_env
    from ray.tune.logger import NoopLogger

    # These sample only on workers, which local mode keeps in this process.
    workers = int(release() < (0, 8) and algorithm in ("A3C", "IMPALA", "APPO"))
    if algorithm == "A3C" and not workers:
        algorithm = "A2C"  # which has its policy, and needs no cluster
    package = "algorithms" if release() >= (2, 0) else "agents"
    kind = importlib.import_module(f"ray.rllib.{package}.registry").ALGORITHMS[algorithm]()
    kind = kind[0] if isinstance(kind, tuple) else kind  # later, with its default config
    register_env("environment", lambda given: environment())
    config = dict(config, num_workers=workers, num_gpus=0, env="environment")
    return kind(config=config, logger_creator=lambda given: NoopLogger(given, logs))


def local_worker(trainer: Any) -> Any:
    if hasattr(trainer, "env_runner"):
        return trainer.env_runner
    return (
        trainer.workers.local_worker() if hasattr(trainer, "workers") else trainer.local_evaluator
    )


def _as_today(space: spaces.Space, value: Any) -> Any:
    """One observation as today's connectors flatten it."""
    if space["children"]:
        parts = value.values() if space["kind"] == "Dict" else value
        return np.concatenate([_as_today(*pair) for pair in zip(space["children"], parts)])
    if space["sizes"]:
        return np.concatenate([np.eye(n)[i] for n, i in zip(space["sizes"], np.ravel(value))])
    numbers = np.ravel(value).astype(np.float32)
    return (numbers - 128) / 128 if np.shape(value) == (128,) else numbers


def _keeping_logits(model: Any, forward: Any, *given: Any) -> Any:
    outputs = forward(*given)
    model.last_output = outputs[0].detach
    return outputs


def _expose_logits(policy: Any) -> None:
    """Early graphs fetched them only for the algorithms whose loss needed them."""
    model = policy.model = getattr(policy, "model", getattr(policy, "_model", None))
    if hasattr(model, "state_dict") and not hasattr(model, "last_output"):  # early PyTorch
        policy.model.forward = functools.partial(_keeping_logits, model, policy.model.forward)
    fetches: Dict[str, Any] = getattr(policy, "extra_compute_action_fetches", dict)()
    tensor: Any = getattr(policy, "_sampler", getattr(policy, "_sampled_action", None))
    if tensor is None or any(key in fetches for key in _LOGITS):
        return
    is_tuple = hasattr(tensor, "batches")
    tensor = tensor.batches[0] if is_tuple else tensor
    while not tensor.op.type.startswith(("Multinomial", "Split", "ArgMax")):
        tensor = tensor.op.inputs[0]
    logits = tensor.op.inputs[-1 if tensor.op.type == "Split" else 0]
    logits = logits.op.inputs[0] if is_tuple else logits  # before it was split among the parts
    policy.extra_compute_action_fetches = lambda: dict(fetches, logits=logits)


def step_of(policy: Any, obs: Any, state: List[Any], actions: Any, rewards: Any) -> Any:
    """The next state, and all else that the policy tells."""
    return act(policy, obs, state, actions, rewards)[1:]


def act(policy: Any, obs: Any, state: List[Any], actions: Any, rewards: Any) -> Any:
    if release() < (0, 8) or (release() == (0, 8) and not state):  # which ask if they are empty
        actions, rewards = list(actions), list(rewards)
    if release() < (2, 0) and not isinstance(actions, (dict, tuple)):
        return policy.compute_actions(obs, state, actions, rewards)
    from ray.rllib.policy.sample_batch import SampleBatch

    # Ray 2's own `compute_actions` garbles the state in eager mode.
    batch = {"state_in_%d" % i: part for i, part in enumerate(state)}
    batch.update(obs=obs, prev_actions=actions, prev_rewards=rewards)
    return policy.compute_actions_from_input_dict(SampleBatch(batch))


def logits_in(extra: Dict[str, Any], policy: Any) -> Any:
    given = [extra[key] for key in _LOGITS if key in extra]
    return np.array(given[0] if given else policy.model.last_output())


def draw_inputs(
    observation: spaces.Space, action: spaces.Space, state_sizes: List[int]
) -> Tuple[Dict[str, Any], List[Any]]:
    """By sequence and step. Also returns each step's observations as an environment gives them."""
    rng, steps, raw = np.random.RandomState(0), [], []
    state = [rng.randn(SEQUENCES, size).astype(np.float32) for size in state_sizes]
    for _ in range(STEPS):
        raw.append(spaces.draw(observation, rng, SEQUENCES))
        obs = np.array([_as_today(observation, one) for one in raw[-1]], np.float32)
        actions = spaces.draw_actions(action, rng, SEQUENCES)
        steps.append((obs, actions, rng.randn(SEQUENCES).astype(np.float32)))
    columns = {key: np.stack(column, 1) for key, column in zip(COLUMNS, zip(*steps))}
    return dict(columns, **numbered("state_in", state)), raw


def _stacked(*rows: Any) -> Any:
    return np.stack(rows)


def _nested(space: spaces.Space, columns: Any) -> Any:
    """A batch of actions in the form of its space, from the columns of its rows."""
    if space["children"]:
        parts = tuple(_nested(child, columns) for child in space["children"])
        return dict(zip(space["keys"], parts)) if space["kind"] == "Dict" else parts
    if space["kind"] == "Discrete":
        return next(columns).astype(np.int64)
    rows = np.stack([next(columns) for _ in range(spaces.flat_size(space))], 1)
    return rows.astype(np.int64 if space["sizes"] else np.float32)


def answers(policy: Any, observation: spaces.Space, action: spaces.Space) -> Dict[str, Any]:
    """Random inputs, and what the policy makes of them step by step from a non-zero state."""
    from ray.rllib.models import ModelCatalog

    space = spaces.to_gym(observation, gym_module().spaces)
    preprocess = ModelCatalog.get_preprocessor_for_space(space).transform
    found, raw = draw_inputs(observation, action, [len(x) for x in policy.get_initial_state()])
    _expose_logits(policy)
    state, logits, values = state_in(found), [], []
    for step, observations in enumerate(raw):
        seen = np.array([preprocess(one) for one in observations], np.float32)
        if policy.config.get("_disable_preprocessor_api"):
            seen = importlib.import_module("tree").map_structure(_stacked, *observations)
        actions = found["prev_actions"][:, step]
        if policy.config.get("_disable_action_flattening") and action["children"]:
            actions = _nested(action, iter(actions.T))
        state, extra = step_of(policy, seen, state, actions, found["prev_rewards"][:, step])
        logits.append(logits_in(extra, policy))
        values += [extra["vf_preds"]] if "vf_preds" in extra else []
    found.update(numbered("state_out", list(map(np.asarray, state))), logits=np.stack(logits, 1))
    return dict(found, values=np.stack(values, 1)) if values else found


def trainer_config(algorithm: str, config: Dict[str, Any]) -> Dict[str, Any]:
    """With "framework" and "vf_share_layers" where the Ray that is running took them."""
    import ray

    config = dict(config, model=dict(config["model"]))
    version = release() + (int(re.split(r"\D", ray.__version__)[2]),)
    if algorithm == "PPO" and version < (1, 2) and "vf_share_layers" in config["model"]:
        config["vf_share_layers"] = config["model"].pop("vf_share_layers")
    if version < (0, 7, 3):
        config.pop("seed", None)
    framework = config.pop("framework")
    if version >= (0, 8, 6):
        has_tf2 = framework != "tf2" or importlib.import_module("tensorflow").__version__ >= "2"
        config["framework"] = (
            framework if has_tf2 and version >= (0, 8, 7) else framework.replace("2", "e")
        )
    elif framework != "tf":
        config["use_pytorch" if framework == "torch" else "eager"] = True
    if (2, 6) <= version < (2, 9):  # where PPO took the new API stack by default
        config.update(_enable_rl_module_api=False, _enable_learner_api=False)
    if version >= (2, 38):
        config.update(enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False)
    return config


def record(
    algorithm: str,
    config: Dict[str, Any],
    policy_id: str,
    observation: spaces.Space,
    action: spaces.Space,
    weights: str,
    out: str,
) -> str:
    """Loads the weights as they were saved, writes the answers to `out`, and names the Ray."""
    import ray

    stay_in_this_process()
    config = trainer_config(algorithm, config)
    with tempfile.TemporaryDirectory() as logs, np.load(weights) as saved:
        environment = environment_of(Noise(observation), observation, action)
        trainer = build(algorithm, environment, config, logs)
        (policy,) = local_worker(trainer).policy_map.values()
        own = policy.get_weights()
        if isinstance(own, dict):
            names = {name.replace(policy_id + "/", "default_policy/", 1): name for name in saved}
            as_before = {name: saved[names[name]] for name in own}
            if any(hasattr(value, "cpu") for value in own.values()):  # PyTorch, before Ray 0.8.5
                as_before = {name: own[name].new_tensor(x) for name, x in as_before.items()}
            policy.set_weights(as_before)
        else:
            arrays = list(saved.values())
            policy.set_weights(arrays if isinstance(own, list) else arrays[0])
        np.savez(out, **answers(policy, observation, action))
    return str(ray.__version__)


def run(function: str, argument: str) -> Any:
    """On today's Ray: calls one of our functions with what our own parent process pickled."""
    module, _, name = function.partition(":")
    with open(argument, "rb") as file:
        return getattr(importlib.import_module(module), name)(pickle.load(file))
