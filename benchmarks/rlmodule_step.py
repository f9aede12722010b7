"""One training step of a PyTorch ModelV2 and of the RLModule that it becomes.

    python benchmarks/rlmodule_step.py

Both run in one process on the same batch. A step is a forward pass, the values, a backward
pass and Adam's update. The original is timed twice, to show the noise.
"""

import importlib.util
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import tree
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, Tuple, flatten
from ray.rllib.core.rl_module import RLModuleSpec
from ray.rllib.models import MODEL_DEFAULTS, ModelCatalog
from ray.rllib.policy.sample_batch import SampleBatch

SOURCES = Path(__file__).resolve().parents[1] / "golden/rlmodule/varied_torch/before"
VECTOR, ACTIONS = Box(-1, 1, (64,)), Discrete(4)
TASK = Tuple([Discrete(4), Box(-1, 1, (2,))])
MAZE = Dict(legal=MultiBinary(4), task=TASK, view=Box(0, 255, (16, 16, 3), np.uint8))
CASES = [
    ("Stacked", VECTOR, {"lstm_cell_size": 256}),
    ("Stacked", VECTOR, {"lstm_cell_size": 32}),
    ("Maze", MAZE, {}),
    ("Towers", Dict(others=VECTOR, own=VECTOR), {"vf_share_layers": False}),
]
SEQUENCES, STEPS, ROUNDS = 32, 20, 200


def load_class(folder, name):
    spec = importlib.util.spec_from_file_location(name, Path(folder, f"{name.lower()}.py"))
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return getattr(module, name)


def old_pass(model_class, space, config, observations):
    flat = ModelCatalog.get_preprocessor_for_space(space).observation_space
    config = {**MODEL_DEFAULTS, **config, "custom_model": model_class}
    model = ModelCatalog.get_model_v2(flat, ACTIONS, int(ACTIONS.n), config, framework="torch")
    rows = torch.tensor(np.float32([flatten(space, each) for each in observations]))
    state = [torch.zeros(SEQUENCES, *np.shape(part)) for part in model.get_initial_state()]
    batch, lengths = SampleBatch(obs=rows), torch.full([SEQUENCES], STEPS)
    return model, lambda: (model(batch, state, lengths)[0], model.value_function())


def new_pass(module_class, space, config, observations):
    module = RLModuleSpec(module_class, space, ACTIONS, model_config=config).build()
    obs = tree.map_structure(lambda *parts: torch.tensor(np.stack(parts)), *observations)
    batch = {"obs": obs}
    if start := module.get_initial_state():
        batch = {
            "obs": tree.map_structure(lambda part: part.unflatten(0, (SEQUENCES, STEPS)), obs),
            "state_in": {key: torch.zeros(SEQUENCES, *np.shape(start[key])) for key in start},
            "seq_lens": torch.full([SEQUENCES], STEPS),
        }

    def run():
        outputs = module.forward_train(batch)
        return outputs["action_dist_inputs"], module.compute_values(batch, outputs["embeddings"])

    return module, run


def timed_step(network, run):
    optimizer = torch.optim.Adam(network.parameters())

    def step():
        start = time.process_time()
        logits, values = run()
        optimizer.zero_grad()
        (logits.tanh().square().mean() + (values - 1).square().mean()).backward()
        optimizer.step()
        return time.process_time() - start

    return step


def main(converted):
    torch.set_num_threads(1)
    scenarios = SOURCES.with_name("scenario.toml")
    command = [sys.executable, "-m", "rnn_migrate", SOURCES, "--to", "rlmodule", "--out", converted]
    subprocess.run([*command, "--scenario", scenarios], check=True, capture_output=True)
    sys.path.append(str(converted))
    for name, space, config in CASES:
        given = space, config, [space.sample() for _ in range(SEQUENCES * STEPS)]
        sides = [(old_pass, SOURCES), (new_pass, converted), (old_pass, SOURCES)]
        steps = [timed_step(*build(load_class(home, name), *given)) for build, home in sides]
        old, new, again = np.median([[step() for step in steps] for _ in range(ROUNDS)], 0) * 1000
        print(f"{name} {config}: ModelV2 {old:.2f} ms, RLModule {new:.2f} ms;", end=" ")
        print(f"ratio {new / old:.2f}, target at most 1; the ModelV2 again {again / old:.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch, "converted"))
