"""One training step of a PyTorch ModelV2 and of the RLModule that it becomes.

    python benchmarks/rlmodule_step.py

Both run in one process on the same batch. A step is a forward pass, the values, a backward
pass and Adam's update. Both get Dict observations flattened, as the old stack's sampler and a
moved config's `JoinParts` leave them. The module is also timed without that connector, and the
original twice, to show the noise. The counts of operations and calls have none.
"""

import cProfile
import functools
import importlib.util
import pstats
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
CASES = [  # Small models, since an overhead shows most in them.
    ("Stacked", VECTOR, {"lstm_cell_size": 32}),
    ("Maze", MAZE, {}),
    ("Towers", Dict(others=VECTOR, own=VECTOR), {"vf_share_layers": False}),
]
SEQUENCES, STEPS = 32, 20
BUILDS, ROUNDS = 10, 20  # Where its weights lie in memory moves a step by 1 or 2%.


def load_class(folder, name):
    spec = importlib.util.spec_from_file_location(name, Path(folder, f"{name.lower()}.py"))
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return getattr(module, name)


def joined(space, observations):
    return torch.tensor(np.float32([flatten(space, each) for each in observations]))


def in_parts(space, observations):
    return tree.map_structure(lambda *parts: torch.tensor(np.stack(parts)), *observations)


def old_pass(model_class, space, config, observations):
    flat = ModelCatalog.get_preprocessor_for_space(space).observation_space
    config = {**MODEL_DEFAULTS, **config, "custom_model": model_class}
    model = ModelCatalog.get_model_v2(flat, ACTIONS, int(ACTIONS.n), config, framework="torch")
    state = [torch.zeros(SEQUENCES, *np.shape(part)) for part in model.get_initial_state()]
    batch, lengths = SampleBatch(obs=joined(space, observations)), torch.full([SEQUENCES], STEPS)
    # The old policy called `train` in each step, as `forward_train` does.
    return model, lambda: (model.train()(batch, state, lengths)[0], model.value_function())


def new_pass(module_class, space, config, observations, form=joined):
    module = RLModuleSpec(module_class, space, ACTIONS, model_config=config).build()
    obs = form(space, observations)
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


def work(step):
    """PyTorch's operations in one step, and Python's calls."""
    with torch.profiler.profile() as operations:
        step()
    with cProfile.Profile() as calls:
        step()
    outermost = [
        event
        for event in operations.events()
        if event.name.startswith("aten::") and "aten::" not in getattr(event.cpu_parent, "name", "")
    ]
    return f"{len(outermost)} operations and {pstats.Stats(calls).total_calls} calls"


def timed_rounds(steps):
    times = np.zeros((ROUNDS + 1, len(steps)))
    for row in times:
        for side in np.random.permutation(len(steps)):
            row[side] = steps[side]()
    return times[1:]


def main(converted):
    torch.set_num_threads(1)
    scenarios = SOURCES.with_name("scenario.toml")
    command = [sys.executable, "-m", "rnn_migrate", SOURCES, "--to", "rlmodule", "--out", converted]
    subprocess.run([*command, "--scenario", scenarios], check=True, capture_output=True)
    sys.path.append(str(converted))
    for name, space, config in CASES:
        given = space, config, [space.sample() for _ in range(SEQUENCES * STEPS)]
        unjoined = functools.partial(new_pass, form=in_parts)
        sides = [(old_pass, SOURCES), (new_pass, converted), (unjoined, converted)]
        times = []
        for _ in range(BUILDS):
            built = (build(load_class(home, name), *given) for build, home in sides + sides[:1])
            steps = [timed_step(*each) for each in built]
            times.append(timed_rounds(steps))
        times = np.concatenate(times)
        _, new, raw, again = np.median(times / times[:, :1], 0)
        print(f"{name} {config}: ModelV2 {np.median(times[:, 0]) * 1000:.2f} ms.", end=" ")
        print(f"RLModule {new:.3f} (target: at most 1), unjoined {raw:.3f}, ModelV2 {again:.3f}")
        print(f"    ModelV2: {work(steps[0])}. RLModule: {work(steps[1])}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch, "converted"))
