"""Proves a set of subjects or a file of recordings, and makes the report."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rnn_migrate.errors import MigrateError
from rnn_migrate.proof.prover import THOROUGH, Prover
from rnn_migrate.proof.records.recording import Recording, load_recordings
from rnn_migrate.proof.records.results import Proof, Report
from rnn_migrate.proof.records.settings import Thoroughness
from rnn_migrate.proof.records.subjects import Subject, find_port


def verify_subjects(
    prover: Prover, subjects: Sequence[Subject], settings: Thoroughness = THOROUGH
) -> Report:
    proofs = prover.in_parallel(lambda subject: prover.prove(subject, settings), subjects)
    return report_of(prover, proofs, settings)


def verify_recording(
    prover: Prover, file: Path, new: Path, settings: Thoroughness = THOROUGH
) -> Report:
    recordings = load_recordings(file, prover.pool.new_path(""))
    if not recordings:
        raise MigrateError(f"{file} holds no model.")

    def replay(recording: Recording) -> Proof:
        renamed = next((t.setup.new_model for t in recording.takes if t.setup.new_model), None)
        port = find_port(new, renamed or recording.name, Path(recording.path))
        return prover.replay(recording, port, settings)

    report = report_of(prover, prover.in_parallel(replay, recordings), settings)
    trials = [trial for one in recordings for take in one.takes for trial in take.trials]
    return replace(
        report,
        runtime=f"a recording from {recordings[0].runtime}",
        versions={**report.versions, "original": recordings[0].versions},
        seeds=sorted({trial.seed for trial in trials if not trial.trained}),
    )


def report_of(prover: Prover, proofs: Sequence[Proof], settings: Thoroughness = THOROUGH) -> Report:
    return Report(tuple(proofs), prover.pool.runtime, prover.pool.versions, tuple(settings.seeds))
