"""Takes the old version of a project from git, without touching the work tree."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from rnn_migrate.errors import MigrateError


def export_revision(revision: str, path: Path, folder: Path) -> Path:
    """Unpack the repository as it was at `revision`, and return where `path` is in the copy."""
    path = path.resolve()
    here = path if path.is_dir() else path.parent
    top = Path(_git(here, f"{path} is not in a git repository", "rev-parse", "--show-toplevel"))
    unknown = f"git knows no revision {revision!r}"
    tree = _git(top, unknown, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{tree}}")
    # The folder keeps its name, in case the repository is itself a package.
    copy = folder / top.name
    (copy / ".git").mkdir(parents=True)  # marks the project's root
    index = str(folder / "index")
    failed = f"git cannot unpack {revision}"
    _git(top, failed, "read-tree", tree, GIT_INDEX_FILE=index)
    _git(top, failed, "checkout-index", "--all", f"--prefix={copy}/", GIT_INDEX_FILE=index)
    old = copy / path.relative_to(top)
    if not old.exists():
        raise MigrateError(f"{path.relative_to(top)} did not exist in {revision}.")
    return old


def _git(folder: Path, problem: str, *arguments: str, **environment: str) -> str:
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, env=os.environ | environment, capture_output=True
        )
    except OSError as error:
        raise MigrateError(f"cannot run git: {error.strerror}.") from None
    if done.returncode:
        raise MigrateError(f"{problem}.")
    return os.fsdecode(done.stdout).rstrip("\n")
