"""Every golden model, as a torch ModelV2 and as an RLModule, against its original legacy code."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest

from rnn_migrate.delivery.deliver import settings_for
from rnn_migrate.export.order import ExportOrder
from tests.proof.cases import GOLDEN, MIGRATED, subjects_of

# What the refusal must name. docs/pytorch.md gives the reason for each kind.
REFUSED = {("loss_hooks", "Watched"): "py_func"}
LARGE = ("cell_zoo", "control_flow", "mobilenet_lstm")
CASES = [pytest.param(case, marks=[pytest.mark.slow] * (case in LARGE)) for case in MIGRATED]


@pytest.mark.parametrize("case", CASES)
def test_it_exports_and_is_proven(case, prover, tmp_path):
    orders = [
        ExportOrder(target, str(tmp_path), f"as_{target}", "Exported", "policy")
        for target in ("torch", "rlmodule")
    ]
    settings = settings_for(None, orders)
    for subject in subjects_of(case):
        proof = prover.prove(replace(subject, scenarios=subject.scenarios[:1]), settings)
        if (case, subject.model.name) in REFUSED:
            assert proof.verdict == "unproven", proof.reason
            assert REFUSED[case, subject.model.name] in proof.reason
            continue
        assert proof.verdict == "equivalent", proof.reason
        passed = {check.framework for check in proof.runs[0].checks if check.status == "passed"}
        assert passed == {"tf2", "torch", "rlmodule"}
        sources = sorted(tmp_path.glob("*.py"))
        for source in sources:
            assert "import tensorflow" not in source.read_text()
            assert "rnn_migrate" not in source.read_text()
        lint = [
            sys.executable,
            "-m",
            "ruff",
            "check",
            "--isolated",
            "-n",
            "--select=E,F,I",
            *sources,
        ]
        done = subprocess.run(lint, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout


def test_the_command_writes_source_weights_and_the_same_report(tmp_path):
    case = GOLDEN / "slim_conv_masked"
    trees = [
        "--old",
        case / "before",
        "--new",
        case / "after",
        "--scenario",
        case / "scenario.toml",
    ]
    command = [sys.executable, "-m", "rnn_migrate", "export", *trees, "--out", "out"]
    done = subprocess.run(
        [*command, "--report", "report", "--format", "json"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    (model,) = json.loads(done.stdout)["models"]
    source = (tmp_path / model["source"]).read_text()
    assert "specific to the scenario" in source and "Dict(board=" in source
    assert "self.conv0 = nn.Conv2d(2, 3, 3, stride=2, padding=1)" in source
    assert (tmp_path / "out/default_policy.pt").is_file()
    page = (tmp_path / "report/report.html").read_text()
    assert "slim.conv2d(" in page and "self.conv0 = nn.Conv2d(" in page
    assert "A layer or weight of your network." in page and "PyTorch has channels first" in page
