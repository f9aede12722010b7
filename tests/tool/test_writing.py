"""Whatever goes wrong, every file of a group is whole, and all are old or all are new."""

import errno
import os
import signal
import sys

import pytest

from rnn_migrate.diagnostics import SourceError
from rnn_migrate.project.writing import Edit, write_together

from .support import run, snapshot

OLD = {"a.py": b"old a", "b.py": b"old b"}
NEW = {"a.py": b"new a", "added.py": b"new", "b.py": b"new b"}


@pytest.fixture
def edits(write, tmp_path):
    for name, data in OLD.items():
        write(name, data)
    return {tmp_path / name: Edit(OLD.get(name), data) for name, data in NEW.items()}


def test_modes_and_symlinks_are_kept(edits, tmp_path):
    (tmp_path / "a.py").chmod(0o751)
    (tmp_path / "b.py").rename(tmp_path / "real.py")
    (tmp_path / "b.py").symlink_to("real.py")
    write_together(edits)
    assert snapshot(tmp_path) == {**NEW, "real.py": b"new b"}
    assert (tmp_path / "a.py").stat().st_mode & 0o777 == 0o751
    assert (tmp_path / "b.py").is_symlink()


def test_a_read_only_file_holds_back_its_group(edits, tmp_path):
    (tmp_path / "b.py").chmod(0o444)
    with pytest.raises(SourceError, match="read-only") as raised:
        write_together(edits)
    assert raised.value.diagnostic.path == tmp_path / "b.py"
    assert snapshot(tmp_path) == OLD


@pytest.mark.parametrize("name", ["b.py", "added.py"])
def test_an_edit_made_during_the_run_is_not_overwritten(edits, write, tmp_path, name):
    write(name, b"saved meanwhile")
    with pytest.raises(SourceError, match="changed it during this run"):
        write_together(edits)
    assert snapshot(tmp_path) == {**OLD, name: b"saved meanwhile"}


def test_running_out_of_space_changes_nothing(edits, tmp_path):
    # The kernel's limit on file size fails a write half way, as a full disk does.
    script = """
import resource
from pathlib import Path
from rnn_migrate.project.writing import Edit, SourceError, write_together
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
try:
    write_together({Path("a.py"): Edit(b"old a", b"a"), Path("b.py"): Edit(b"old b", b"b" * 2000)})
except SourceError as error:
    print(error)
"""
    assert "File too large" in run(sys.executable, "-c", script, cwd=tmp_path)
    assert snapshot(tmp_path) == OLD


def test_a_failed_rename_undoes_those_before_it(edits, tmp_path, monkeypatch):
    replace = os.replace

    def fail_on_last(source, target):
        if target.name == "b.py":
            raise OSError(errno.EIO, "Input/output error")
        replace(source, target)

    monkeypatch.setattr(os, "replace", fail_on_last)
    with pytest.raises(SourceError, match="Input/output error"):
        write_together(edits)
    assert snapshot(tmp_path) == OLD


def test_an_interrupt_waits_for_the_group(edits, tmp_path, monkeypatch):
    replace = os.replace

    def interrupt_after(source, target):
        replace(source, target)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(os, "replace", interrupt_after)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            write_together(edits)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert snapshot(tmp_path) == NEW
