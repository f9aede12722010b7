"""Every golden port computes what real old Ray recorded for its original."""

import pytest

from rnn_migrate.proof.records.recording import load_recordings
from rnn_migrate.proof.records.settings import Thoroughness
from rnn_migrate.proof.verify import verify_recording, verify_subjects
from rnn_migrate.report.verdicts import format_verdicts
from tests.proof.cases import GOLDEN, MIGRATED, subjects_of


@pytest.mark.parametrize("case", MIGRATED)
def test_port_matches_the_recording(prover, case, tmp_path):
    folder = GOLDEN / case
    for recording in load_recordings(folder / "recording.zip", tmp_path):
        assert recording.runtime.startswith("real Ray")
        current = {name: (folder / "before" / name).read_text() for name in recording.sources}
        assert recording.sources == current, f"run: python -m tests.proof.record {case}"
    report = verify_recording(prover, folder / "recording.zip", folder / "after")
    assert report.equivalent, format_verdicts(report)
    assert all(run.state_order is None for proof in report.proofs for run in proof.runs)


@pytest.mark.slow
@pytest.mark.parametrize("case", MIGRATED)
def test_no_false_alarm_over_twenty_seeds(prover, case):
    report = verify_subjects(prover, subjects_of(case), Thoroughness(seeds=range(20)))
    assert report.equivalent, format_verdicts(report)
