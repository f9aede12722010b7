"""Runs the rewrite on folders and on source text, without writing anything."""

import textwrap
from dataclasses import dataclass, replace
from pathlib import Path

from rnn_migrate.analysis.request import Request
from rnn_migrate.project.tree import open_tree
from rnn_migrate.rewrite.engine.planner import plan_rewrite
from rnn_migrate.rewrite.plan import Plan
from rnn_migrate.scenario.load import load_scenarios

GOLDEN = Path(__file__).parents[2] / "golden"

HEADER = """\
import numpy as np
import sonnet as snt
import tensorflow as tf
import tensorflow.contrib.slim as slim
from ray.rllib.models import FullyConnectedNetwork, Model


"""


@dataclass
class Result:
    plan: Plan
    folder: Path

    @property
    def changed(self):
        changes = (item for batch in self.plan.changes for item in batch.items())
        return {path.relative_to(self.folder).as_posix(): text for path, text in changes}

    @property
    def files(self):
        paths = sorted(self.folder.rglob("*.py"))
        old = {p.relative_to(self.folder).as_posix(): p.read_bytes().decode() for p in paths}
        return old | self.changed

    @property
    def statuses(self):
        return {outcome.model.name: outcome.status for outcome in self.plan.outcomes}

    @property
    def codes(self):
        return [diagnostic.code.id for diagnostic in self.plan.diagnostics]

    @property
    def report(self):
        return "".join(
            (
                f"{d.path.relative_to(self.folder).as_posix()}:{d.line}:{d.column}: "
                f"{d.code.id} {d.message}\n"
            )
            for d in self.plan.diagnostics
        )


def golden_cases():
    return sorted(path.parent for path in GOLDEN.glob("*/before"))


def migrate_folder(folder, only=None, **options):
    tree = open_tree([folder / name for name in only] if only else [folder])
    request = Request(tree.requested, other_files=tree.requested_others, models_only=True)
    return Result(plan_rewrite(tree, replace(request, **options)), folder)


def migrate_case(case, side="before"):
    file = case / "scenario.toml"
    return migrate_folder(case / side, scenarios=load_scenarios(file) if file.exists() else ())


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def migrate_files(folder, files, only=None, **options):
    write_files(folder, files)
    return migrate_folder(folder, only, **options)


def early_source(init="", forward="", imports="import tensorflow as tf"):
    """An early ModelV2 that runs `init` on a Keras input `x`, and `forward` on the batch `x`."""
    return f"""\
{imports}
from ray.rllib.models.tf.tf_modelv2 import TFModelV2


class Net(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        x = obs = tf.keras.Input(obs_space.shape)
{textwrap.indent(init, " " * 8)}
        heads = [tf.keras.layers.Dense(size)(x) for size in (num_outputs, 1)]
        self.net = tf.keras.Model(obs, heads)
        self.register_variables(self.net.variables)

    def forward(self, input_dict, state, seq_lens):
        x = tf.cast(input_dict["obs"], tf.float32)
{textwrap.indent(forward, " " * 8)}
        logits, self.values = self.net(x)
        return logits, state

    def value_function(self):
        return tf.reshape(self.values, [-1])
"""


def model_source(body, name="Net", extra=""):
    """A model whose hook runs `body` on `x`, the observation."""
    lines = (
        f'x = input_dict["obs"]\n{textwrap.dedent(body).strip()}\nreturn '
        "tf.layers.dense(x, num_outputs), x\n"
    )
    hook = (
        "def _build_layers_v2(self, input_dict, num_outputs, "
        f"options):\n{textwrap.indent(lines, '    ')}"
    )
    return f"class {name}(Model):\n" + textwrap.indent(hook + textwrap.dedent(extra), "    ")
