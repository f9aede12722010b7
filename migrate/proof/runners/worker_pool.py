"""The worker processes and the scratch folder that a series of proofs shares."""

from __future__ import annotations

import importlib.util
import itertools
import shutil
import tempfile
from pathlib import Path

from rnn_migrate.errors import MigrateError
from rnn_migrate.proof.runners.process import Worker

VERIFY_EXTRA = (
    "numpy",
    "ray",
    "gymnasium",
    "tensorflow",
    "tf_keras",
    "tf_slim",
    "deepdiff",
    "jinja2",
)


def require_verify_extra() -> None:
    if missing := [name for name in VERIFY_EXTRA if importlib.util.find_spec(name) is None]:
        raise MigrateError(
            f"proving needs the `verify` extra (missing: {', '.join(missing)}). "
            'In a clone of rnn-migrate, run: pip install ".[verify]"'
        )


class WorkerPool:
    def __init__(self, legacy_python: str | None, timeout: float) -> None:
        self.timeout, self.embedded = timeout, legacy_python is None
        self.folder = Path(tempfile.mkdtemp(prefix="rnn-migrate-"))
        self._numbers = itertools.count()
        runtime = "embedded" if self.embedded else "real"
        self.legacy = Worker(runtime, self.new_path(".txt"), legacy_python)
        self.ports = {name: Worker(name, self.new_path(".txt")) for name in ("tf2", "tf")}
        self.skip_torch("tf")  # Only the tf2 worker ever exports.

    def skip_torch(self, framework: str) -> None:
        """Call before the worker starts. RLlib imports PyTorch if it can, which takes seconds."""
        self.ports[framework].environment["RLLIB_TEST_NO_TORCH_IMPORT"] = "1"

    @property
    def runtime(self) -> str:
        real = f"real Ray {self.legacy.versions.get('ray', '')}".strip()
        return "embedded" if self.embedded else real

    def new_path(self, suffix: str = ".npz") -> Path:
        return self.folder / f"{next(self._numbers)}{suffix}"

    def close(self) -> None:
        for worker in (self.legacy, *self.ports.values()):
            worker.close()
        shutil.rmtree(self.folder, ignore_errors=True)
