"""Idioms too many to prove on every run: each is migrated, and proven in the slow tests."""

import pytest

from rnn_migrate.proof.records.subjects import find_subjects
from rnn_migrate.proof.verify import verify_subjects
from rnn_migrate.report.verdicts import format_verdicts
from rnn_migrate.scenario.load import load_scenarios
from tests.proof.cases import RECORDED
from tests.rewrite.helpers import GOLDEN, migrate_folder, write_files

MODELS = GOLDEN / "rare_idioms" / "models"
SCENARIOS = load_scenarios(MODELS.with_name("scenario.toml"))


@pytest.fixture(scope="module")
def migrated():
    return migrate_folder(MODELS, scenarios=SCENARIOS)


def test_each_is_migrated(migrated):
    assert migrated.statuses == {scenario.model: "migrated" for scenario in SCENARIOS}


@pytest.mark.slow
@pytest.mark.parametrize("runtime", ["real", "embedded"])
def test_each_is_proven(migrated, runtime, prover, real_prover, tmp_path):
    write_files(tmp_path, migrated.files)
    subjects = find_subjects(MODELS, tmp_path, SCENARIOS, None, False, False)
    report = verify_subjects(
        real_prover("0.7.7") if runtime == "real" else prover, subjects, RECORDED
    )
    assert len(report.proofs) == len(migrated.statuses)
    assert report.equivalent, format_verdicts(report)
