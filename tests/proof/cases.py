"""The golden cases, as subjects of a proof."""

import functools
import os
import subprocess
from dataclasses import replace
from pathlib import Path

from rnn_migrate.knowledge.releases import format_version
from rnn_migrate.project.tree import open_tree
from rnn_migrate.proof.records.settings import Thoroughness
from rnn_migrate.proof.records.subjects import find_subjects
from rnn_migrate.scenario.load import load_scenarios

ROOT = Path(__file__).parents[2]
GOLDEN = ROOT / "golden"
ENVIRONMENTS = Path(os.environ.get("RNN_MIGRATE_LEGACY_ENVS", ROOT / ".envs")).absolute()
MIGRATED = sorted(path.parent.name for path in GOLDEN.glob("*/after"))
RECORDED = Thoroughness(seeds=(0,))


def legacy_python_for(version):
    return ENVIRONMENTS / f"ray-{version}" / "python"


@functools.cache
def rllib_of(python):
    locate = "import importlib.util as u; print(u.find_spec('ray').origin)"
    found = subprocess.check_output([python, "-c", locate], text=True)
    return Path(found.strip()).with_name("rllib")


def subjects_of(case, new=None):
    """The case's classes that have a scenario, each with its port in `new` or after/."""
    folder = GOLDEN / case
    new = new or folder / "after"
    settings = open_tree([folder / "before"]).settings
    subjects = find_subjects(
        folder / "before",
        new if new.exists() else None,
        load_scenarios(folder / "scenario.toml"),
        settings.from_ray,
        settings.port_value_function,
        settings.use_lstm,
    )
    return [subject for subject in subjects if subject.scenarios]


def by_release(case):
    """Each subject once for every Ray release that its scenarios name."""
    for subject in subjects_of(case):
        usual = subject.model.origin.version or (0, 6, 6)
        for version in dict.fromkeys(scenario.ray or usual for scenario in subject.scenarios):
            scenarios = [s for s in subject.scenarios if (s.ray or usual) == version]
            yield format_version(version), replace(subject, scenarios=scenarios)
