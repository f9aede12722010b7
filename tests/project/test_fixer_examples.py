"""A fixer's example is its first test, and its page in the docs."""

from rnn_migrate.rules.registry import fixers
from tests.project.helpers import migrate_project


def pytest_generate_tests(metafunc):
    metafunc.parametrize("fixer", fixers(), ids=lambda fixer: fixer.name)


def test_example(fixer, tmp_path):
    files = {fixer.file: fixer.before + "\n"}
    result = migrate_project(tmp_path, files, to_rlmodule=fixer.to_rlmodule)
    if fixer.after:
        assert fixer.after in result.changed[fixer.file]
    else:
        assert any(found.path.name == fixer.file for found in result.plan.diagnostics)
