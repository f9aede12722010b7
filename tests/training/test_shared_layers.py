"""A layer that policies share is trained where old RLlib trained it, and nowhere else."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from rnn_migrate.proof.records.settings import Thoroughness
from rnn_migrate.proof.records.subjects import find_subjects
from rnn_migrate.scenario.load import load_scenarios
from tests.proof.cases import legacy_python_for
from tests.rewrite.helpers import HEADER, migrate_files, model_source, write_files

MEASURED = {
    "0.7.3": {"PPO": True, "PG": True, "A2C": False, "DQN": False},
    "0.7.7": {"PPO": False, "PG": True, "A2C": False, "DQN": False},
    "0.8.7": {"PPO": False, "PG": True, "A2C": False, "DQN": False},
}
TEAM = """
with tf.variable_scope(tf.VariableScope(tf.AUTO_REUSE, "team"), reuse=tf.AUTO_REUSE):
    x = tf.layers.dense(x, 4, tf.tanh{})
"""
NAMED, UNNAMED = (HEADER + model_source(TEAM.format(name)) for name in (', name="eyes"', ""))
SCENARIO = """
[[scenario]]
model = "Net"
ray = "0.7.7"
algorithm = "{}"
observation = "Box(-1, 1, (4,))"
action = "Discrete(3)"
config = {{ vf_share_layers = true }}
"""


def migrated(folder, script, **options):
    files = {"net.py": NAMED, "train.py": f"from ray import tune\n{script}\n"}
    result = migrate_files(folder, files, **options)
    return "frozen(" in result.files["net.py"], result.report


@pytest.mark.slow
@pytest.mark.parametrize("release", MEASURED)
def test_the_table_is_what_real_ray_does(release, tmp_path):
    here = Path(__file__).parent
    scripts = here / "../project/on_old_ray.py", here / "learn_in_shared_scope.py"
    command, env = [legacy_python_for(release), *scripts], {**os.environ, "HOME": str(tmp_path)}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    assert json.loads(done.stdout.splitlines()[-1]) == MEASURED[release]


@pytest.mark.parametrize("release", MEASURED)
@pytest.mark.parametrize("algorithm", MEASURED["0.7.7"])
def test_the_rewrite_follows_the_table(release, algorithm, tmp_path):
    version = tuple(map(int, release.split(".")))
    is_frozen, report = migrated(tmp_path, f"tune.run({algorithm!r})", from_ray=version)
    assert is_frozen != MEASURED[release][algorithm]
    assert (f"{algorithm} on Ray {release} never trained" in report) == is_frozen


@pytest.mark.parametrize(
    ("script", "release", "is_frozen", "note"),
    [
        ("tune.run(name)", (0, 7, 7), True, "PPO is assumed"),
        ("tune.run('PPO')", None, False, "depends on the release"),
        ("tune.run('PG'), tune.run('A3C')", (0, 7, 7), False, "A3C never trained them"),
        ("ImpalaTrainer(config)", None, True, "IMPALA never trained these"),
    ],
)
def test_what_is_not_known_is_said(script, release, is_frozen, note, tmp_path):
    found, report = migrated(tmp_path, script, from_ray=release)
    assert found == is_frozen and note in report, report


@pytest.mark.parametrize(
    ("source", "ported_for"), [(NAMED, "PPO"), (UNNAMED, "PPO"), (NAMED, "PG")], ids=range(3)
)
def test_the_proof_sees_whether_the_port_trains_them(source, ported_for, tmp_path, prover):
    def scenarios(algorithm):
        write_files(tmp_path, {"scenario.toml": SCENARIO.format(algorithm)})
        return load_scenarios(tmp_path / "scenario.toml")

    result = migrate_files(tmp_path / "old", {"net.py": source}, scenarios=scenarios(ported_for))
    write_files(tmp_path / "new", result.files)
    (subject,) = find_subjects(tmp_path / "old", tmp_path / "new", scenarios("PPO"))
    proof = prover.prove(subject, Thoroughness(seeds=[0], variations=False, long=False))
    assert proof.verdict == "equivalent", proof.reason
    warning = "PPO on Ray 0.7.7 never trained the layers that policies share, and the port does."
    assert (warning in proof.warnings) == (ported_for == "PG")
