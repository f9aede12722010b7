"""Converted classes against their originals, and converted projects on the real new stack."""

import re
import subprocess
import sys
from pathlib import Path

from tests.rlmodule.helpers import CASES

TESTS = Path(__file__).parents[1]


def scores(*folders):
    scripts = [TESTS / "tool/on_local_cluster.py", TESTS / "rlmodule/run_scripts.py"]
    done = subprocess.run(
        [sys.executable, "-B", *scripts, *folders], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return [float(score) for score in re.findall(r"^score (\S+)", done.stdout, re.M)]


def test_converted_projects_learn_their_tasks():
    """Guessing scores a half in both."""
    recalled, masked = scores(*(CASES / case / "after" for case in ("recall_task", "masked_task")))
    assert recalled > 0.9
    assert masked > 0.9
