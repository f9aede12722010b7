"""Lets a package above the proof run a job of its own in a worker."""

import importlib
from typing import Any, Dict


def run(job: str, arguments: Dict[str, Any]) -> Any:
    module, _, function = job.partition(":")
    return getattr(importlib.import_module(module), function)(**arguments)
