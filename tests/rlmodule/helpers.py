"""PyTorch ModelV2 projects, as text and as golden cases: python -m tests.rlmodule.helpers"""

import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

from rnn_migrate.scenario.load import load_scenarios
from tests.rewrite.helpers import GOLDEN, migrate_folder, write_files

HERE = Path(__file__).parent
ON_CLUSTER = HERE.parent / "tool/on_local_cluster.py"
CASES = GOLDEN / "rlmodule"
NOT_REVIEWED = ("classic_algorithms.py", "rlmodule_connectors.py", "game.py", "requirements.txt")
HEADER = """\
import torch
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from torch import nn
"""


def model_source(init="", forward="", extra="", imports="", bases="TorchModelV2, nn.Module"):
    def block(text, depth):
        return textwrap.indent(textwrap.dedent(text).strip("\n"), "    " * depth)

    return f"""\
{HEADER}{imports}


class Net({bases}):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        self.heads = nn.Linear(obs_space.shape[0], num_outputs + 1)
{block(init, 2)}

    def forward(self, input_dict, state, seq_lens):
{block(forward, 2)}
        self.both = self.heads(input_dict["obs_flat"])
        return self.both[:, 1:], state

    def value_function(self):
        return self.both[:, 0]

{block(extra, 1)}
"""


def scenarios_of(case):
    file = CASES / case / "scenario.toml"
    return load_scenarios(file) if file.exists() else ()


def migrate_case(case, folder=None):
    options = {"models_only": False, "to_rlmodule": True, "scenarios": scenarios_of(case)}
    return migrate_folder(folder or CASES / case / "before", **options)


def converted(case, folder):
    write_files(folder, migrate_case(case).files)
    return folder


def reviewed(case):
    """The new text, but for the files that the tests of training and environments answer for."""
    files = migrate_case(case).files
    return {name: text for name, text in files.items() if name not in NOT_REVIEWED}


def python(*arguments, cwd=None):
    command = [sys.executable, "-B", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd)
    assert done.returncode == 0, (done.stdout + done.stderr)[-4000:]
    return done.stdout


def scores(*folders):
    """Guessing scores a half in each task."""
    printed = python(ON_CLUSTER, HERE / "run_scripts.py", *folders, cwd=folders[0])
    return [float(score) for score in re.findall(r"^score (\S+)", printed, re.M)]


def case_names():
    return sorted(path.parent.name for path in CASES.glob("*/after"))


if __name__ == "__main__":
    for name in case_names():
        files = reviewed(name)
        shutil.rmtree(CASES / name / "after")
        write_files(CASES / name / "after", files)
