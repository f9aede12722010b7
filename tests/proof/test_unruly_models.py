"""A model that hangs, crashes or floods is unproven, and takes nothing else with it."""

import os
import signal
import subprocess
import sys
import time

import pytest

from rnn_migrate.errors import MigrateError
from rnn_migrate.proof.prover import Prover
from rnn_migrate.proof.verify import verify_subjects
from tests.proof.models import ORIGINAL, PORT, QUICK, edited, line_of, subject_in, write_project

# Notes its own process and a child of it, which must both be gone afterwards.
SPAWN = (
    "child = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(600)']); "
    "open(__file__ + '.pids', 'w').write('%d %d' % (os.getpid(), child.pid))"
)
# No other thread of the worker runs during this.
HOLDS_THE_LOCK = "ctypes.PyDLL(None).sleep(600)"


def unruly(statement):
    first = 'obs = input_dict["obs"]'
    changed = edited(ORIGINAL, (first, f"{SPAWN}\n        {statement}\n        {first}"))
    return "import ctypes, os, subprocess, sys\n" + changed


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def assert_all_gone(folder):
    pids = (folder / "old/model.py.pids").read_text().split()
    deadline = time.monotonic() + 20
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not any(map(is_running, pids))


def test_hang_crash_and_flood(real_prover, tmp_path, monkeypatch):
    prover = real_prover("0.7.7")  # It restarts faster than the embedded runtime.
    causes = {
        "while True: pass": "still running after",
        "ctypes.string_at(0)": "crashed",
        "while True: print('step' * 1000)": "printed more than",
    }
    subjects = [subject_in(tmp_path / str(n), unruly(code)) for n, code in enumerate(causes)]
    with monkeypatch.context() as patch:
        patch.setattr(prover.pool, "timeout", 8)
        hang = prover.prove(subjects[0], QUICK)
    others = [*subjects[1:], subject_in(tmp_path / "good")]
    *failed, good = hang, *verify_subjects(prover, others, QUICK).proofs
    assert good.verdict == "equivalent"
    for number, (proof, (code, cause)) in enumerate(zip(failed, causes.items(), strict=True)):
        assert proof.verdict == "unproven"
        assert cause in proof.reason
        assert f"(model.py:{line_of(unruly(code), code)})" in proof.reason
        assert_all_gone(tmp_path / str(number))


@pytest.mark.parametrize("statement", ["raise SystemExit(3)", "input()", "[][1]"])
def test_a_port_that_raises_is_unproven_with_its_line(prover, tmp_path, statement):
    port = edited(PORT, ("return logits, state", f"print('{{'); {statement}"))
    proof = prover.prove(subject_in(tmp_path, port=port), QUICK)
    assert proof.verdict == "unproven"
    assert f"(model.py:{line_of(port, statement)})" in proof.reason


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_the_command(legacy_python, tmp_path, ending):
    write_project(tmp_path, unruly(HOLDS_THE_LOCK))
    arguments = ["old", "--record", "x.zip", "--legacy-python", legacy_python("0.7.7")]
    command = subprocess.Popen(
        [sys.executable, "-m", "rnn_migrate", "verify", *arguments],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    pids = tmp_path / "old/model.py.pids"
    while command.poll() is None and not (pids.exists() and pids.read_text()):
        time.sleep(0.1)
    command.send_signal(ending)
    assert command.wait(60) != 0
    assert ending == signal.SIGKILL or not list(tmp_path.glob("rnn-migrate-*"))
    assert_all_gone(tmp_path)


def test_a_legacy_python_that_cannot_serve_is_bad_usage(tmp_path):
    subject = subject_in(tmp_path)
    for python, message in (
        (tmp_path / "python", "cannot run"),
        (sys.executable, "No module|no ModelV1"),
    ):
        with Prover(str(python)) as prover, pytest.raises(MigrateError, match=message):
            prover.record(subject)
