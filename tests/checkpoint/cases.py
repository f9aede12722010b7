"""The real checkpoints in data/, and the golden models that they were trained from."""

import functools
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from rnn_migrate.checkpoint.convert import Destination, convert
from rnn_migrate.checkpoint.readers.read import read_checkpoint
from rnn_migrate.proof.records.subjects import find_subjects
from rnn_migrate.scenario.record import Scenario
from rnn_migrate.scenario.spaces import parse_space
from rnn_migrate.scenario.versions import parse_version

CHECKOUT = Path(__file__).parents[2]
DATA = Path(__file__).parent / "data"
GOLDEN = CHECKOUT / "golden"
# Those whose expected.npz lists each policy's variables, in the order in which they were saved.
REAL = sorted(
    path.name for path in DATA.glob("0.*") if path.name[6:] not in ("dqn", "memory", "shared_layer")
)
SOURCES = {
    "MemoryPolicy": "lstm_prev_action",
    "CriticLSTM": "own_value_function",
    "Trunk": "separate_value",
    "EarlyKeras": "early_modelv2",
}
OWN = {
    "Teammate": (DATA / "teammates.py", None),
    "Curious": (DATA / "curious.py", DATA / "curious_by_hand.py"),
}
_PORTS = tempfile.TemporaryDirectory()


@functools.cache
def ported(source):
    """With all options, since a golden after/ serves only those of its own scenario."""
    folder = shutil.copytree(GOLDEN / source / "before", Path(_PORTS.name, source))
    options = ["--all-options", "--models-only", "--scenario", GOLDEN / source / "scenario.toml"]
    command = [sys.executable, "-m", "rnn_migrate", folder, *options]
    subprocess.run(command, check=True, capture_output=True)
    return folder


def inputs_for(case, path=None, **changes):
    """The checkpoint and its subjects. `changes` alter the scenario that would be right."""
    saved = read_checkpoint(path or DATA / case)
    version, _, name = case.partition("-")
    model = saved.params["model"]["custom_model"]
    fields = {
        "ray": parse_version(version),
        "algorithm": name.upper() if name in ("impala", "a3c", "a2c", "pg") else "PPO",
        "observation": parse_space("Box(-1, 1, (6,))"),
        "action": parse_space("Discrete(3)"),
    }
    scenario = Scenario(model, **fields | changes)
    if model in OWN:
        return saved, find_subjects(*OWN[model], [scenario])
    source = "use_lstm_separate_value" if "use_lstm" in name else SOURCES[model]
    return saved, find_subjects(GOLDEN / source / "before", ported(source), [scenario])


def convert_case(prover, case, out, target="tf", native=False, **changes):
    return convert(*inputs_for(case, **changes), prover, Destination(out, target, native))
