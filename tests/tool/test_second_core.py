"""A run on two cores gives what a run on one gives."""

import shutil
import sys

import pytest

from rnn_migrate.second_core import FEWEST_FILES
from tests.tool.support import DECLINED, GOLDEN, run, snapshot

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

# In a process of its own, since the test runner has threads. It forks on any number of cores.
OVERLAPPING = f"""
import itertools, os, signal, time
from rnn_migrate.second_core import overlapped

os.sched_getaffinity = lambda _: {{0, 1}}
FILES = {FEWEST_FILES}
"""


def printed(code, expect=0):
    return run(sys.executable, "-c", OVERLAPPING + code, expect=expect, timeout=120)


def test_the_work_is_done_elsewhere_and_ends_what_goes_on_meanwhile():
    code = "print([overlapped(os.getpid, itertools.count(), n) == os.getpid() for n in (1, FILES)])"
    assert printed(code) == "[True, False]\n"


def test_an_error_of_the_work_is_raised_once():
    output = printed("overlapped(lambda: 1 / 0, (), FILES)", expect=1)
    assert output.count("ZeroDivisionError") == 1


def test_an_error_meanwhile_leaves_no_process():
    code = """
signal.signal(signal.SIGINT, signal.default_int_handler)
begun, begin = os.pipe()

def work():
    os.write(begin, b"x")
    while True:
        time.sleep(0.01)

try:
    overlapped(work, (int(os.read(begun, 1)) for _ in range(1)), FILES)
except ValueError:
    os.wait()
"""
    assert "ChildProcessError" in printed(code, expect=1)


def test_a_large_project_is_migrated_as_on_one_core(tmp_path):
    project = tmp_path / "project"
    for old in sorted((GOLDEN / "projects").glob("*/project")):
        shutil.copytree(old, project / old.parent.name)
    (project / "declined.py").write_text(DECLINED)
    (project / "broken.py").write_text("def (")
    for number in range(FEWEST_FILES):
        (project / f"graph_{number}.py").write_text(
            "from ray.rllib.utils import try_import_tf\n\ntf = try_import_tf()\n"
        )
    results = []
    for cores in ({0, 1}, {0}):
        out = tmp_path / "out"
        code = f"os.sched_getaffinity = lambda _: {cores}\nfrom rnn_migrate.cli import main\nmain()"
        arguments = (project, "--from-ray", "0.7.7", "--out", out, "--format", "json")
        output = run(sys.executable, "-c", f"import os\n{code}", *arguments, expect=2)
        results.append((output, snapshot(out)))
        shutil.rmtree(out)
    assert results[0] == results[1]
    assert "RNN004" not in output
    assert b"tf, _, _" in results[0][1]["graph_0.py"]
