"""Records golden cases on the real old Ray of their scenarios.

python -m tests.proof.record [CASE ...]
"""

import contextlib
import functools
import sys

from rnn_migrate.proof.prover import Prover
from rnn_migrate.proof.records.recording import save_recordings
from tests.proof.cases import GOLDEN, MIGRATED, RECORDED, by_release, legacy_python_for


def main(cases):
    failed = False
    with contextlib.ExitStack() as stack:

        @functools.cache
        def prover(version):
            return stack.enter_context(Prover(str(legacy_python_for(version))))

        for case in cases:
            recordings = [prover(v).record(subject, RECORDED) for v, subject in by_release(case)]
            problems = [f"{one.name}: {one.problem}" for one in recordings if one.problem]
            if problems or not recordings:
                failed = True
                print(f"{case}: not recorded: {problems or 'no class has a scenario'}", flush=True)
                continue
            save_recordings(recordings, GOLDEN / case / "recording.zip")
            print(
                f"{case}: {', '.join(f'{r.name} on {r.runtime}' for r in recordings)}", flush=True
            )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or MIGRATED))
