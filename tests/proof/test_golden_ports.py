"""Every golden port computes what real old Ray recorded for its original."""

import json
import zipfile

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


def test_a_recording_that_does_not_list_shared_layers_claims_no_difference(prover, tmp_path):
    folder, early = GOLDEN / "variable_reuse", tmp_path / "early.zip"
    with zipfile.ZipFile(folder / "recording.zip") as old, zipfile.ZipFile(early, "w") as new:
        manifest = json.loads(old.read("recording.json"))
        manifest["models"] = [one for one in manifest["models"] if one["name"] == "Teammate"]
        for take in manifest["models"][0]["takes"]:
            for variable in take["original"]["variables"]:
                del variable["of_policies"]
        for name in old.namelist():
            new.writestr(name, json.dumps(manifest) if name.endswith("json") else old.read(name))
    (proof,) = verify_recording(prover, early, folder / "after").proofs
    assert proof.verdict == "unproven" and "record it again" in proof.reason


@pytest.mark.slow
@pytest.mark.parametrize("case", MIGRATED)
def test_no_false_alarm_over_twenty_seeds(prover, case):
    report = verify_subjects(prover, subjects_of(case), Thoroughness(seeds=range(20)))
    assert report.equivalent, format_verdicts(report)
