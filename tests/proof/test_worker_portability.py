"""The legacy worker may run on Python 3.6, with nothing but what old Ray needs."""

import ast

import pytest

from tests.proof.cases import ROOT

WORKER = ROOT / "migrate/proof/worker"
CURRENT_ONLY = ("replay.py", "rlmodule.py")
# The oracle is imported only when there is no real old Ray.
OWN_PACKAGES = ("rnn_migrate.proof.worker", "rnn_migrate.proof.oracle")
NEWER_MODULES = ("dataclasses", "__future__", "deepdiff", "click", "libcst")


@pytest.mark.parametrize(
    "name", sorted(p.name for p in WORKER.glob("*.py") if p.name not in CURRENT_ONLY)
)
def test_worker_keeps_to_python_3_6(name):
    tree = ast.parse((WORKER / name).read_text(), feature_version=(3, 6))
    for node in (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)):
        assert node.module not in NEWER_MODULES
        assert node.module.startswith(OWN_PACKAGES) or "rnn_" not in node.module


def test_the_embedded_runtime_shares_nothing_with_the_rules():
    for path in (ROOT / "migrate/proof/oracle").glob("*.py"):
        assert "rnn_migrate.rules" not in path.read_text()
