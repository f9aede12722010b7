"""Rewrites generated models and proves each: python -m benchmarks.campaign FIRST END"""

import argparse
import collections
import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from rnn_migrate.proof.prover import Prover
from rnn_migrate.proof.records.settings import Thoroughness
from rnn_migrate.proof.records.subjects import find_subjects
from rnn_migrate.proof.verify import verify_subjects
from rnn_migrate.scenario.load import load_scenarios
from tests.rewrite.generator import ModelWriter

BATCH = 50


class OneBatch(Thoroughness):
    """The first trial alone: logits, values and state on a ragged batch."""

    def trials(self, *args, **kwargs):
        return super().trials(*args, **kwargs)[:1]


def rewrite(folder: Path, seeds: range, tool: list[str]) -> dict[str, str]:
    """Each model's status. It has a folder to itself, so that it holds its own helpers."""
    scenarios = []
    for seed in seeds:
        writer = ModelWriter(seed, f"Net{seed}")
        (folder / "old" / writer.name).mkdir(parents=True)
        (folder / "old" / writer.name / "net.py").write_bytes(writer.source().encode())
        scenarios.append(writer.scenario())
    (folder / "scenario.toml").write_text("\n".join(scenarios))
    command = [*tool, "old", "--out", "new", "--scenario", "scenario.toml", "--format", "json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode > 1:  # A fault of the tool is no decline.
        sys.exit(done.stdout + done.stderr)
    return {model["name"]: model["status"] for model in json.loads(done.stdout)["models"]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("end", type=int)
    parser.add_argument("--legacy-python", help="run the originals on this old Ray")
    parser.add_argument("--frameworks", nargs="+", default=["tf2"])
    parser.add_argument("--tool", default=f"{sys.executable} -m rnn_migrate")
    parser.add_argument("--keep", type=Path, help="a folder for the models")
    given = parser.parse_args()
    settings = OneBatch(seeds=[0], frameworks=given.frameworks, variations=False)
    counts: collections.Counter[str] = collections.Counter()
    with (
        tempfile.TemporaryDirectory() as scratch,
        Prover(given.legacy_python, torch=False) as prover,
    ):
        for start in range(given.first, given.end, BATCH):
            folder = Path(given.keep or scratch, str(start))
            seeds = range(start, min(start + BATCH, given.end))
            statuses = rewrite(folder, seeds, shlex.split(given.tool))
            scenarios = load_scenarios(folder / "scenario.toml")
            subjects = [
                subject
                for name, status in statuses.items()
                if status == "migrated"
                for subject in find_subjects(
                    folder / "old" / name,
                    folder / "new" / name,
                    [scenario for scenario in scenarios if scenario.model == name],
                )
            ]
            outcomes = {name: (status, "") for name, status in statuses.items()}
            for proof in verify_subjects(prover, subjects, settings).proofs:
                outcomes[proof.name] = proof.verdict, proof.reason
            for name, (outcome, reason) in outcomes.items():
                counts[outcome] += 1
                if outcome != "equivalent":
                    print(f"{name}: {outcome} {reason}")
            print(f"Up to {seeds[-1]}: {dict(counts)}", flush=True)
    return int(bool(counts.keys() - {"equivalent", "declined"}))


if __name__ == "__main__":
    sys.exit(main())
