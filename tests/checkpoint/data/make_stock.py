"""Records RLlib's own networks on a real Ray: `<that Python> make_stock.py CASE ...`.

Writes stock/<release>.zip. Each case in it is a trial's folder with Ray's own checkpoint, beside
expected.npz, the policy's answers, and scenario.toml, what the files may leave unsaid.

Every weight starts at a random multiple of GRID and takes one step of Adam, which moves it by
the learning rate against its gradient. So the weights themselves show the sign of each moment.
"""

# ruff: noqa: B905
import ast
import json
import os
import pickle
import shutil
import sys
import tempfile
import traceback
import types
import zipfile
from pathlib import Path

import numpy as np
import ray
from memory_task import Recall, play

HERE = Path(__file__).resolve().parent
sys.modules["rnn_migrate"] = types.ModuleType("rnn_migrate")
sys.modules["rnn_migrate"].__path__ = [str(HERE.parents[2] / "migrate")]
from rnn_migrate.proof.worker import stock  # noqa: E402

RELEASE = tuple(int(part) for part in ray.__version__.split(".")[:3])
GRID = 1 / 64
VECTOR, IMAGE = "Box(-1, 1, (4,))", "Box(0, 1, (7, 6, 2))"
MIXED = "Dict(a=MultiDiscrete([2, 3]), b=Box(-1, 1, (2,)), c=Discrete(3))"
PARTS = f"Dict(a=Box(-1, 1, (2,)), b={IMAGE}, c=Box(0, 1, (2, 2)))"
RAW_PARTS = f"Dict(a=Discrete(3), b={IMAGE}, c=MultiDiscrete([2, 3]))"
CHOICE, FORCE = "Discrete(3)", "Box(-1, 1, (2,))"
WHOLE = "Box(1, 6, (4,), 'int64')"
DENSE = {"fcnet_hiddens": [5, 5]}
CONV = {"conv_filters": [[3, [3, 2], 2], [5, [4, 3], 1]], "conv_activation": "tanh"}
WIDE_CONV = {"conv_filters": [[3, [3, 2], 2], [2, [3, 2], 1]]}  # ends on 2 by 2 pixels
POST = {"post_fcnet_hiddens": [4, 3], "post_fcnet_activation": "tanh"}
SWISH = dict(POST, conv_activation="swish", post_fcnet_activation="swish")
RAW = {"_disable_preprocessor_api": True}
NESTED = {"_disable_action_flattening": True}
SHARED = {"vf_share_layers": True}
LSTM = {"use_lstm": True, "lstm_cell_size": 3}
PREVIOUS = dict(LSTM, lstm_use_prev_action_reward=True)
if RELEASE >= (1, 1):
    PREVIOUS = dict(LSTM, lstm_use_prev_action=True, lstm_use_prev_reward=True)
REMEMBERING = dict(PREVIOUS, fcnet_hiddens=[16], lstm_cell_size=16, max_seq_len=4, **SHARED)
LEARNING = {"observation_filter": "MeanStdFilter", "seed": 0, "lr": 0.01, "num_sgd_iter": 8}
LEARNING.update(train_batch_size=600, sgd_minibatch_size=200)

# Name: algorithm, observation, action, model config and other settings.
NETWORKS = {
    "dense": ("PPO", VECTOR, FORCE, dict(DENSE, free_log_std=True, fcnet_activation="relu"), {}),
    "shared": ("PPO", MIXED, "MultiDiscrete([2, 3])", dict(DENSE, **SHARED), {}),
    "bare": ("PPO", VECTOR, CHOICE, dict(DENSE, no_final_linear=True, **SHARED), {}),
    "post": ("PPO", VECTOR, CHOICE, dict(DENSE, fcnet_activation="elu", **POST), {}),
    "filter": ("PPO", VECTOR, CHOICE, DENSE, {"observation_filter": "MeanStdFilter"}),
    "whole": ("PPO", WHOLE, WHOLE, DENSE, {"observation_filter": "MeanStdFilter"}),
    "clipped": ("PPO", VECTOR, CHOICE, DENSE, {"observation_filter": "ConcurrentMeanStdFilter"}),
    "nested": ("PPO", VECTOR, MIXED, dict(DENSE, **PREVIOUS, **NESTED), NESTED),
    "conv": ("PPO", IMAGE, CHOICE, dict(CONV, **DENSE), {}),
    "convshared": ("PPO", IMAGE, FORCE, dict(CONV, **DENSE, **SHARED), {}),
    "convpost": ("PPO", IMAGE, CHOICE, dict(CONV, **POST), {}),
    "convpostshared": ("PPO", IMAGE, CHOICE, dict(CONV, **POST, **SHARED), {}),
    "lstm": ("PPO", VECTOR, CHOICE, dict(DENSE, **PREVIOUS), {}),
    "lstmshared": ("PPO", MIXED, FORCE, dict(DENSE, **PREVIOUS, **SHARED), {}),
    "convlstm": ("PPO", IMAGE, CHOICE, dict(CONV, **DENSE, **LSTM, **SHARED), {}),
    "widelstm": ("PPO", IMAGE, CHOICE, dict(WIDE_CONV, **DENSE, **POST, **LSTM, **SHARED), {}),
    "swish": ("PPO", IMAGE, CHOICE, dict(CONV, **SWISH), {}),
    "grid": ("PPO", "Box(0, 1, (3, 2))", FORCE, DENSE, {}),
    "parts": ("PPO", PARTS, CHOICE, dict(CONV, **DENSE, **POST), {}),
    "wideparts": ("PPO", PARTS, CHOICE, dict(WIDE_CONV, **DENSE, **POST), {}),
    "partslstm": ("PPO", RAW_PARTS, CHOICE, dict(CONV, **DENSE, **PREVIOUS), RAW),
    "recall": ("PPO", "Box(-1000, 1000, (6,))", CHOICE, REMEMBERING, LEARNING),
    "a2c": ("A2C", VECTOR, CHOICE, DENSE, {}),
    "pg": ("PG", VECTOR, FORCE, DENSE, {}),
    "pgchoice": ("PG", "Discrete(4)", CHOICE, DENSE, {}),
    "impala": ("IMPALA", VECTOR, CHOICE, dict(DENSE, **LSTM), {}),
    "impaladense": ("IMPALA", VECTOR, CHOICE, DENSE, {}),
    "appo": ("APPO", VECTOR, CHOICE, DENSE, {}),
    "dueling": ("DQN", VECTOR, CHOICE, DENSE, {"hiddens": [4, 4]}),
    "dqn": ("DQN", VECTOR, CHOICE, DENSE, {"hiddens": [4], "dueling": False}),
    "dqnbare": ("DQN", VECTOR, CHOICE, DENSE, {"hiddens": [], "dueling": False}),
    "duelingbare": ("DQN", VECTOR, CHOICE, DENSE, {"hiddens": []}),
    "dqnconv": ("DQN", IMAGE, CHOICE, dict(CONV, **DENSE), {"hiddens": [4]}),
}


def space_of(text):
    """As `dataclasses.asdict` gives a `Space`, which the old Python cannot import."""

    def read(node):
        kind, empty = node.func.id, {"children": [], "sizes": [], "keys": [], "shape": []}
        if kind == "Dict":
            keys, children = zip(*[(word.arg, read(word.value)) for word in node.keywords])
            return dict(empty, kind=kind, keys=keys, children=children)
        given = [ast.literal_eval(argument) for argument in node.args]
        if kind == "Box":
            fields = zip(("low", "high", "shape", "dtype"), [*given, "float32"])
            return dict(empty, kind=kind, **dict(fields))
        return dict(empty, kind=kind, sizes=np.ravel(given).tolist())

    return read(ast.parse(text, mode="eval").body)


def config_for(framework, algorithm, model, settings):
    model = {k: v for k, v in model.items() if RELEASE >= (1, 3) or not k.startswith("post_")}
    config = {"model": model, "lr": GRID / 8}
    if algorithm == "PPO":
        config.update(train_batch_size=64, sgd_minibatch_size=32, kl_coeff=0.3)
    if algorithm == "PPO" and RELEASE >= (2, 38):
        config["minibatch_size"] = config.pop("sgd_minibatch_size")
    if algorithm == "DQN":
        config["compress_observations"] = False
    return stock.trainer_config(algorithm, dict(config, framework=framework, **settings))


def randomise(policy):
    rng = np.random.RandomState(0)

    def draw(old):
        if not old.shape and "torch" not in type(policy).__name__.lower():
            return old  # a scalar of the algorithm
        new = np.array(np.round(0.5 * rng.randn(*old.shape) / GRID) * GRID, np.float32)
        return old.new_tensor(new) if hasattr(old, "cpu") else new

    weights = policy.get_weights()
    if isinstance(weights, np.ndarray):
        for variable in policy._variables.variables.values():
            variable.load(draw(policy._sess.run(variable)), policy._sess)
    elif isinstance(weights, dict):
        policy.set_weights({name: draw(old) for name, old in weights.items()})
    else:
        policy.set_weights([draw(old) for old in weights])


def learn_to_remember(trainer, policy, scale):
    for _ in range(40):
        if trainer.train()["episode_reward_mean"] > 2.7:
            break

    def act(obs, state, action, reward):
        step = np.float32([scale(obs, False)]), state, np.array([action]), np.float32([reward])
        state, extra = stock.step_of(policy, *step)
        return stock.logits_in(extra, policy).argmax(), state

    actions, mean_return = play(act, [np.float32([list(x)]) for x in policy.get_initial_state()])
    return {"actions": actions, "mean_return": mean_return}


def save(trainer, logs, folder):
    """Pickled functions name their source file: blank those paths, keeping their lengths."""
    saved = trainer.save(os.path.join(logs, "saved") if RELEASE >= (2, 7) else None)
    saved = Path(saved.checkpoint.path if RELEASE >= (2, 7) else saved)
    shutil.copytree(saved if saved.is_dir() else saved.parent, folder / "checkpoint_1")
    if folder.name.endswith("msgpack"):
        from ray.rllib.algorithms import Algorithm
        from ray.rllib.utils.checkpoints import convert_to_msgpack_checkpoint

        Algorithm.from_checkpoint = lambda path: trainer  # which would want a cluster
        for file in filter(Path.is_file, (folder / "checkpoint_1").rglob("*")):
            file.unlink()
        convert_to_msgpack_checkpoint(str(saved), str(folder / "checkpoint_1"))
    if folder.name.endswith("policy"):
        shutil.rmtree(folder / "checkpoint_1")
        trainer.get_policy().export_checkpoint(
            str(folder / "checkpoint_1"), checkpoint_format="msgpack"
        )
    places = sorted({logs, str(HERE.parents[2]), str(folder), *filter(None, sys.path)}, key=len)
    for file in filter(Path.is_file, folder.rglob("*")):
        content = file.read_bytes()
        for place in reversed(places):
            content = content.replace(place.encode(), b"/".ljust(len(place), b"_"))
        file.write_bytes(content)


def make(folder):
    framework, name = folder.name.split("-")[:2]
    algorithm, observation, action, model, settings = NETWORKS[name]
    config = config_for(framework, algorithm, model, settings)
    spaces = space_of(observation), space_of(action)
    folder.mkdir()
    (folder / "params.json").write_text(json.dumps(config, indent=2, sort_keys=True))
    (folder / "params.pkl").write_bytes(pickle.dumps(config))
    stated = {"ray": ray.__version__, "algorithm": algorithm}
    stated.update(observation=observation, action=action)
    with tempfile.TemporaryDirectory() as logs:
        task = Recall(0) if name == "recall" else stock.Noise(spaces[0])
        trainer = stock.build(algorithm, stock.environment_of(task, *spaces), config, logs)
        worker = stock.local_worker(trainer)
        ((policy_id, policy),) = worker.policy_map.items()
        if name == "recall":
            expected = learn_to_remember(trainer, policy, worker.filters[policy_id])
        else:
            randomise(policy)
            worker.learn_on_batch(worker.sample())
            expected = stock.answers(policy, *spaces)
        if name == "filter":
            expected["filtered_ones"] = worker.filters[policy_id](np.ones(4, np.float32), False)
        if name in ("whole", "clipped"):
            given = expected["unfiltered"] = np.array([1, 2, 6, 90], spaces[0]["dtype"])
            expected["filtered"] = worker.filters[policy_id](given, False)
        np.savez(folder / "expected.npz", **expected)
        save(trainer, logs, folder)
    if framework != "torch":  # not before RLlib has imported it, and set it up
        stated["tensorflow"] = sys.modules["tensorflow"].__version__
    lines = [f'{key} = "{value}"\n' for key, value in stated.items()]
    (folder / "scenario.toml").write_text("".join(["[[scenario]]\n", *lines]))


def main(*cases):
    """Each case is FRAMEWORK-NETWORK, with -msgpack after it for that format, or -policy for the
    policy alone in it.

    Eager mode must be switched on first, and before Ray 1.0 its cases need a run of their own.
    """
    stock.stay_in_this_process()
    archive = HERE / "stock" / f"{ray.__version__}.zip"
    with tempfile.TemporaryDirectory() as scratch:
        if archive.exists():
            shutil.unpack_archive(str(archive), scratch)
        for case in sorted(cases, key=lambda case: not case.startswith("tf2")):
            shutil.rmtree(Path(scratch, case), ignore_errors=True)
            try:
                make(Path(scratch, case))
            except Exception:
                shutil.rmtree(Path(scratch, case))
                print("FAILED", ray.__version__, case, traceback.format_exc(-3), flush=True)
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
            for file in filter(Path.is_file, sorted(Path(scratch).rglob("*"))):
                packed.write(file, file.relative_to(scratch))
    os._exit(0)  # IMPALA's learner thread never ends.


if __name__ == "__main__":
    main(*sys.argv[1:])
