"""One training step of a legacy LSTM and of its migration, on the same TensorFlow.

    python benchmarks/training_step.py

The original runs on the embedded legacy runtime. Both are graphs in one process, as under
`framework="tf"`, and a step is a forward pass, a backward pass and Adam's update.
"""

import builtins
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path

os.environ.update(TF_USE_LEGACY_KERAS="1", TF_CPP_MIN_LOG_LEVEL="3")

import numpy as np
from gymnasium.spaces import Box, Discrete
from ray.rllib.models import MODEL_DEFAULTS, ModelCatalog

from rnn_migrate.proof.worker.runtimes import EmbeddedRuntime

SOURCE = Path(__file__).resolve().parents[1] / "golden/lstm_prev_action/before/model.py"
OBSERVATIONS, ACTIONS = Box(-1, 1, (64,)), Discrete(4)
SIZES = [(256, 32, 20), (256, 8, 20), (128, 32, 20), (64, 32, 20)]  # units, sequences, steps
ROUNDS = 100

runtime = EmbeddedRuntime()
tf = runtime.tf
tf.enable_resource_variables()  # as RLlib does
tf.logging.set_verbosity(tf.logging.ERROR)


def load_class(source, importer):
    namespace = {"__name__": "model", "__builtins__": {**vars(builtins), "__import__": importer}}
    exec(source, namespace)
    return namespace["MemoryPolicy"]


def legacy_model(units):
    runtime.catalog.register_custom_model("old", load_class(SOURCE.read_text(), runtime.importer))
    config = {"lstm_cell_size": units, "state_shape": [units, units], "custom_model": "old"}
    config = {**runtime.model_defaults(), **config}
    return runtime.catalog.get_model_v2(OBSERVATIONS, ACTIONS, 4, config, framework="tf")


def migrated_model(units):
    command = [sys.executable, "-m", "rnn_migrate", "-", "--from-ray", "0.7.7"]
    source = subprocess.run(command, input=SOURCE.read_bytes(), capture_output=True, check=True)
    model_class = load_class(source.stdout, builtins.__import__)
    config = {**MODEL_DEFAULTS, "lstm_cell_size": units, "custom_model": model_class}
    return ModelCatalog.get_model_v2(OBSERVATIONS, ACTIONS, 4, config, framework="tf")


def training_step(build, units, sequences, steps):
    random, rows, feed = np.random.default_rng(0), sequences * steps, {}

    def fed(array):
        placeholder = tf.placeholder(array.dtype, (None, *array.shape[1:]))
        feed[placeholder] = array
        return placeholder

    with tf.Graph().as_default():
        model = build(units)
        batch = {
            "obs": fed(random.random((rows, *OBSERVATIONS.shape), np.float32)),
            "prev_actions": fed(random.integers(ACTIONS.n, size=rows)),
            "prev_rewards": fed(random.random(rows, np.float32)),
            "is_training": tf.constant(True),
        }
        state = [fed(np.zeros((sequences, units), np.float32)) for _ in range(2)]
        lengths = np.append(random.integers(steps // 2, steps + 1, sequences - 1), steps)
        logits, _ = model(batch, state, fed(lengths.astype(np.int32)))
        loss = tf.reduce_mean(logits**2) + tf.reduce_mean((model.value_function() - 1) ** 2)
        update = tf.train.AdamOptimizer().minimize(loss)
        session = tf.Session()
        session.run(tf.global_variables_initializer())
    return lambda: session.run(update, feed)


def cost_of(step):
    wall, cpu = time.perf_counter(), time.process_time()
    step()
    return time.perf_counter() - wall, time.process_time() - cpu


def main():
    warnings.simplefilter("ignore")  # that the legacy layers are deprecated
    for size in SIZES:
        steps = [training_step(build, *size) for build in (legacy_model, migrated_model)]
        rounds = [[cost_of(step) for step in steps] for _ in range(ROUNDS)]
        (old, old_cpu), (new, new_cpu) = np.median(rounds, axis=0) * 1000
        print("{} units, {} sequences of {} steps:".format(*size), end=" ")
        print(f"legacy {old:.1f} ms, migrated {new:.1f} ms;", end=" ")
        print(f"ratio {new / old:.2f} ({new_cpu / old_cpu:.2f} by CPU time); target at most 1")


if __name__ == "__main__":
    main()
