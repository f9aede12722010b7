"""The worker processes and the scratch folder that a series of proofs shares."""

from __future__ import annotations

import importlib.util
import itertools
import shutil
import tempfile
from pathlib import Path

from rnn_migrate.errors import MigrateError
from rnn_migrate.proof.runners.process import Worker

_ALWAYS = ("numpy", "ray", "gymnasium", "deepdiff", "jinja2")
EXTRAS = {
    "verify": (*_ALWAYS, "tensorflow", "tf_keras", "tf_slim"),
    "rlmodule": (*_ALWAYS, "torch"),
}
IN_PYTORCH = ("torch", "rlmodule")


def require_verify_extra(framework: str | None = None) -> None:
    extra = "rlmodule" if framework in IN_PYTORCH else "verify"
    if missing := [name for name in EXTRAS[extra] if importlib.util.find_spec(name) is None]:
        raise MigrateError(
            f"proving needs the `{extra}` extra (missing: {', '.join(missing)}). "
            f'In a clone of rnn-migrate, run: pip install ".[{extra}]"'
        )


class WorkerPool:
    """A worker starts when it is first needed."""

    def __init__(self, legacy_python: str | None, timeout: float) -> None:
        self.timeout, self.embedded = timeout, legacy_python is None
        self.folder = Path(tempfile.mkdtemp(prefix="rnn-migrate-"))
        self._numbers = itertools.count()
        runtime = "embedded" if self.embedded else "real"
        self.legacy = Worker(runtime, self.new_path(".txt"), legacy_python)
        self.ports = self._by_framework(None)
        self.ports["rlmodule"] = self.ports["torch"]
        self.skip_torch("tf")  # Only the tf2 worker ever exports.
        self._originals = self._by_framework(legacy_python) if legacy_python else self.ports

    def for_original(self, framework: str | None) -> Worker:
        """`framework` is that of a ModelV2 which today's old stack can run, and otherwise None."""
        if self.embedded:
            require_verify_extra(framework)
        return self._originals[framework] if framework else self.legacy

    def skip_torch(self, framework: str) -> None:
        """Call before the worker starts. RLlib imports PyTorch if it can, which takes seconds."""
        self.ports[framework].environment["RLLIB_TEST_NO_TORCH_IMPORT"] = "1"

    @property
    def versions(self) -> dict[str, dict[str, str]]:
        sides = {"original": (self.legacy, *self._originals.values()), "port": self.ports.values()}
        return {
            side: next((worker.versions for worker in workers if worker.versions), {})
            for side, workers in sides.items()
        }

    @property
    def runtime(self) -> str:
        real = f"real Ray {self.versions['original'].get('ray', '')}".strip()
        return "embedded" if self.embedded else real

    def new_path(self, suffix: str = ".npz") -> Path:
        return self.folder / f"{next(self._numbers)}{suffix}"

    def close(self) -> None:
        for worker in (self.legacy, *self._originals.values(), *self.ports.values()):
            worker.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _by_framework(self, python: str | None) -> dict[str, Worker]:
        workers = {n: Worker(n, self.new_path(".txt"), python) for n in ("tf2", "tf", "torch")}
        workers["torch"].environment["RLLIB_TEST_NO_TF_IMPORT"] = "1"
        return workers
