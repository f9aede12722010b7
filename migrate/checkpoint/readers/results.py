"""What a trial's result.json, Tune's log, says of the iteration at which it was saved."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from rnn_migrate.checkpoint.readers.locate import trial_folders
from rnn_migrate.checkpoint.readers.values import table


def logged_stats(checkpoint: Path, iteration: int | None, policy_id: str) -> dict[str, Any]:
    """The learner's. A resumed trial logs an iteration twice, and then neither line is taken."""
    files = (folder / "result.json" for folder in trial_folders(checkpoint))
    file = next(filter(Path.is_file, files), None)
    if file is None or iteration is None:
        return {}
    try:
        with file.open("rb") as lines:
            near = (line for line in lines if b'"training_iteration": %d' % iteration in line)
            found = [r for r in map(json.loads, near) if r["training_iteration"] == iteration]
    except (OSError, ValueError, LookupError, TypeError):
        return {}
    stats = table(found[0], "info", "learner", policy_id) if len(found) == 1 else {}
    return table(stats, "learner_stats") or stats
