import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from rnn_migrate.cli import main

from .support import CHECKOUT


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs the command in this process, in an empty working directory."""
    monkeypatch.chdir(tmp_path)
    for name in ("NO_COLOR", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)

    def run(*arguments, **options):
        return CliRunner().invoke(
            main, list(map(str, arguments)), catch_exceptions=False, **options
        )

    return run


@pytest.fixture
def write(tmp_path):
    def write(name, content=""):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def golden(tmp_path):
    """Copies a golden case's legacy files to a folder."""

    def copy(case, folder="."):
        source = CHECKOUT / "golden" / case / "before"
        ignore = shutil.ignore_patterns("__pycache__")
        return Path(shutil.copytree(source, tmp_path / folder, dirs_exist_ok=True, ignore=ignore))

    return copy
