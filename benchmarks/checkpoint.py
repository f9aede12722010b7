"""How much memory converting a 200 MB checkpoint takes, above converting a tiny one.

    python benchmarks/checkpoint.py [0.8.7-tf] [1.13-torch] [2.9-torch] [custom]

The tiny conversion is the bare runtime: the same processes with the same imports. Memory is
resident memory, summed over those processes every 10 ms. Each checkpoint has random weights in
the layout of its release. RLlib's own network becomes an RLModule, and a golden model of Ray 0.8.7
a Keras one.
"""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

CASE = Path(__file__).resolve().parents[1] / "golden" / "separate_value"
TOOL = [sys.executable, "-m", "rnn_migrate"]
SCENARIO = """[[scenario]]
{model}
ray = "{ray}"
observation = "Box(-1, 1, (5,))"
action = "Discrete(3)"
config = {{ fcnet_hiddens = {hiddens}, vf_share_layers = true }}
"""
OPTIONS = {
    **{kind: ["--to", "rlmodule"] for kind in ("0.8.7-tf", "1.13-torch", "2.9-torch")},
    "custom": ["--old", f"{CASE}/before", "--new", "new"],
}
SHAPES = {
    "tiny": [8, 8],
    "twelve layers of 17 MB": [2048] * 13,
    "one layer of 200 MB": [7072, 7072],
    "one layer, and Adam": [4084, 4084],
}


def write_checkpoint(path: Path, hiddens: list[int], kind: str, has_adam: bool) -> None:
    rng, weights = np.random.default_rng(0), {}
    shapes = [*zip([5, *hiddens], [*hiddens, 3], strict=True), (hiddens[-1], 1)]
    if kind.endswith("torch"):
        return write_later(path, shapes, kind, has_adam)
    names = [(f"fc{index}/kernel", f"fc{index}/bias") for index in range(len(hiddens))]
    value = "value_function/value_function"
    names += [("out/kernel", "out/bias"), (f"{value}/w", f"{value}/b")]
    scope = "default_policy/default_model"
    if kind != "custom":
        layers = [*(f"fc_{index + 1}" for index in range(len(hiddens))), "fc_out", "value_out"]
        scope, names = "default_policy", [(f"{name}/kernel", f"{name}/bias") for name in layers]
    for (kernel, bias), shape in zip(names, shapes, strict=True):
        weights[kernel] = rng.standard_normal(shape, np.float32) / np.float32(shape[0] ** 0.5)
        weights[bias] = rng.standard_normal(shape[1], np.float32) / 10
    state: dict[str, object] = {f"{scope}/{name}": array for name, array in weights.items()}
    if has_adam:
        state["_optimizer_variables"] = {"default_policy/beta2_power": np.float32(0.5)} | {
            f"default_policy/{scope}/{name}/{slot}": np.square(array)
            for name, array in weights.items()
            for slot in ("Adam", "Adam_1")
        }
    worker = pickle.dumps({"filters": {}, "state": {"default_policy": state}}, 3)
    path.write_bytes(pickle.dumps({"worker": worker}, 3))


def write_later(path: Path, shapes: list[tuple[int, int]], kind: str, has_adam: bool) -> None:
    rng, weights = np.random.default_rng(0), {}
    layers = [f"_hidden_layers.{index}" for index in range(len(shapes) - 2)]
    for name, (inputs, size) in zip([*layers, "_logits", "_value_branch"], shapes, strict=True):
        kernel = rng.standard_normal((size, inputs), np.float32) / np.float32(inputs**0.5)
        weights[f"{name}._model.0.weight"] = kernel
        weights[f"{name}._model.0.bias"] = rng.standard_normal(size, np.float32) / 10
    slots = {
        index: {"step": 9, "exp_avg": array / 10, "exp_avg_sq": np.square(array)}
        for index, array in enumerate(weights.values() if has_adam else ())
    }
    optimizer = {"state": slots, "param_groups": [{"params": list(slots)}]}
    state = {"weights": weights, "global_timestep": 9, "_optimizer_variables": [optimizer]}
    if kind == "2.9-torch":
        path.mkdir()
        (path / "policy_state.pkl").write_bytes(pickle.dumps(state, 5))
    else:
        states = {"default_policy": {**state, "current_kl_coeff": 0.2}}
        worker = pickle.dumps({"filters": {}, "state": states, "policy_specs": {}}, 5)
        path.write_bytes(pickle.dumps({"worker": worker}, 4))


def resident_bytes(pid: int | str) -> list[int]:
    """Of a process and of each descendant. Linux only."""
    process = Path("/proc", str(pid))
    children = [c for path in process.glob("task/*/children") for c in path.read_text().split()]
    pages = int((process / "statm").read_text().split()[1])
    return [pages * os.sysconf("SC_PAGE_SIZE"), *(n for c in children for n in resident_bytes(c))]


def measure(folder: Path, kind: str) -> tuple[float, float]:
    """Peak megabytes: of all processes together, and of the largest."""
    command = [*TOOL, "checkpoint", "checkpoint-1", "--out", "out"]
    command += ["--scenario", "scenario.toml", *OPTIONS[kind]]
    peak = largest = 0
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(OSError):  # a process ended while it was being read
            sizes = resident_bytes(process.pid)
            peak, largest = max(peak, sum(sizes)), max(largest, *sizes)
        time.sleep(0.01)
    if process.returncode:
        sys.exit("the conversion failed")
    return peak / 1e6, largest / 1e6


def main(kind: str) -> None:
    bare = None
    for name, hiddens in SHAPES.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            write_checkpoint(folder / "checkpoint-1", hiddens, kind, "Adam" in name)
            model = 'model = "Trunk"' if kind == "custom" else ""
            ray = {"1.13-torch": "1.13.0", "2.9-torch": "2.9.3"}.get(kind, "0.8.7")
            scenario = SCENARIO.format(model=model, ray=ray, hiddens=hiddens)
            (folder / "scenario.toml").write_text(scenario)
            if model:
                shutil.copytree(CASE / "before", folder / "new")
                rewrite = [*TOOL, "new", "--scenario", "scenario.toml"]
                subprocess.run(rewrite, cwd=folder, check=True, capture_output=True)
            files = [folder / "checkpoint-1", *folder.glob("checkpoint-1/*")]
            size = sum(file.stat().st_size for file in files) / 1e6
            peak, largest = measure(folder, kind)
        line = (
            f"{kind:10} {name:24} {size:5.0f} MB: peak {peak:5.0f} MB, in one process {largest:.0f}"
        )
        if bare:
            line += f", {(peak - bare) / size:.1f} times its size above bare; target 3 or less"
        bare = bare or peak
        print(line, flush=True)


if __name__ == "__main__":
    for kind in sys.argv[1:] or OPTIONS:
        main(kind)
