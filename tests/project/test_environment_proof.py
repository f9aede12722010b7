"""The proof steps old and new environments, and notices a port that behaves otherwise."""

import pytest

from rnn_migrate.proof.environments import compare_environments
from rnn_migrate.proof.records.versions import as_it_stands
from tests.project.helpers import migrate_project
from tests.project.test_environments import CASE

STEPPED = ("Race", "Gauges", "Pair", "Relay", "Doubled", "Counted")


@pytest.fixture
def migrated(tmp_path):
    migrate_project(tmp_path, {p.name: p.read_text() for p in (CASE / "project").glob("*.py")})
    return tmp_path


def findings(prover, folder):
    versions = (as_it_stands(folder / side) for side in ("old", "new"))
    return {found.name: found for found in compare_environments(prover, *versions).findings}


@pytest.mark.parametrize("ray", [None, "0.7.7"])
def test_the_migration_is_equivalent(ray, migrated, prover, real_prover):
    found = findings(real_prover(ray) if ray else prover, migrated)
    assert {name: found[name].verdict for name in STEPPED} == dict.fromkeys(STEPPED, "equivalent")
    assert found["Cabinet"].verdict == "unproven"
    assert "arcade" in found["Cabinet"].summary


@pytest.mark.parametrize(
    ("name", "right", "wrong", "clue"),
    [
        ("Pair", "0.0, True, False, {}", "0.0, False, True, {}", "`done` has 1"),
        ("Race", "self.seed(seed)", "pass", "at step"),
        ("Gauges", "spaces.Dict({", "spaces.Dict(**{", "observation_space['fuel']"),
    ],
)
def test_a_faulty_port_is_different(name, right, wrong, clue, migrated, prover):
    file = migrated / "new/worlds.py"
    assert right in file.read_text()
    file.write_text(file.read_text().replace(right, wrong))
    found = findings(prover, migrated)[name]
    assert found.verdict == "different"
    assert clue in found.summary
