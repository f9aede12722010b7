"""What an original computed, in memory and as a file that holds no pickles.

The file is a zip of `recording.json` and of npz files, which are never loaded with pickles on.
"""

from __future__ import annotations

import json
import shutil
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from rnn_migrate.errors import MigrateError
from rnn_migrate.proof.records.setup import Setup
from rnn_migrate.proof.worker.records import IGNORES_OBSERVATION, Description, Trial, to_json
from rnn_migrate.weights.variables import SourceLine, Variable, variables_from_json

FORMAT = 2
MANIFEST = "recording.json"


@dataclass
class Take:
    """The original under one setup."""

    label: str
    setup: Setup
    trials: list[Trial]
    original: Description
    arrays: Path
    trained: Path | None = None
    is_branch: bool = False  # The setup is a scenario's with one switch flipped.

    @property
    def title(self) -> str:
        return self.label[0].upper() + self.label[1:]

    @cached_property
    def variables(self) -> Sequence[Variable]:
        return variables_from_json(self.original.variables)

    @property
    def too_weak(self) -> str | None:
        """Trained weights are what they are; random ones must give logits that can tell."""
        weakness = self.original.weak.get("logits")
        if weakness in (None, IGNORES_OBSERVATION) or self.trials[0].trained:
            return None
        return f"too weak to tell: the original's output {weakness} at every scale of weights"


@dataclass
class Recording:
    path: str  # of the class's file, from the import root
    name: str
    takes: list[Take] = field(default_factory=list)
    problem: str | None = None  # why a scenario could not be recorded
    assumed: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    unrun_lines: Sequence[SourceLine] = ()
    sources: dict[str, str] = field(default_factory=dict)
    runtime: str = ""
    versions: Mapping[str, str] = field(default_factory=dict)


def save_recordings(recordings: Sequence[Recording], file: Path) -> None:
    members: dict[str, str] = {}

    def member(path: Path | str | None) -> str | None:
        return members.setdefault(str(path), f"{len(members)}.npz") if path else None

    def take_json(take: Take) -> dict[str, Any]:
        trials = [trial._replace(rollout=member(trial.rollout)) for trial in take.trials]
        files = {"arrays": member(take.arrays), "trained": member(take.trained)}
        return asdict(take) | files | {"setup": take.setup.to_json(), "trials": trials}

    models = [asdict(one) | {"takes": list(map(take_json, one.takes))} for one in recordings]
    manifest = json.dumps(to_json({"format": FORMAT, "models": models}))
    unfinished = file.with_name(file.name + ".part")
    try:
        with zipfile.ZipFile(unfinished, "w") as archive:
            # A ZipInfo has a fixed date, so equal recordings are equal files.
            archive.writestr(zipfile.ZipInfo(MANIFEST), manifest, zipfile.ZIP_DEFLATED)
            for path, name in members.items():
                info = zipfile.ZipInfo(name)
                info.compress_type = zipfile.ZIP_DEFLATED
                with open(path, "rb") as source, archive.open(info, "w", force_zip64=True) as out:
                    shutil.copyfileobj(source, out)
        unfinished.replace(file)
    except OSError as error:
        raise MigrateError(f"cannot write {file}: {error.strerror}.") from None
    finally:
        unfinished.unlink(missing_ok=True)


def load_recordings(file: Path, folder: Path) -> list[Recording]:
    """The arrays are unpacked into `folder`."""
    try:
        with zipfile.ZipFile(file) as archive:
            manifest = json.loads(archive.read(MANIFEST))
            if manifest["format"] not in range(1, FORMAT + 1):
                raise MigrateError(
                    f"{file} has format {manifest['format']}, and this version reads up to "
                    f"{FORMAT}. Replay it with the version of rnn-migrate that recorded it."
                )
            if manifest["format"] == 1:
                _upgrade_from_1(manifest)
            return [_recording(model, archive, folder) for model in manifest["models"]]
    except OSError as error:
        raise MigrateError(f"cannot read {file}: {error.strerror}.") from None
    except (zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError):
        raise MigrateError(f"{file} is damaged, or is no recording made by --record.") from None


def _upgrade_from_1(manifest: dict[str, Any]) -> None:
    for take in (take for model in manifest["models"] for take in model["takes"]):
        take["is_branch"] = " with " in take["label"]
        take["original"].pop("random_ops", None)
        for trial in take["trials"]:
            del trial["key"]


def _recording(model: dict[str, Any], archive: zipfile.ZipFile, folder: Path) -> Recording:
    def take(data: dict[str, Any]) -> Take:
        for trial in (trial for trial in data["trials"] if trial["rollout"]):
            trial["rollout"] = archive.extract(trial["rollout"], folder)
        data["trials"] = [Trial(**trial) for trial in data["trials"]]
        data["original"] = Description.from_json(data["original"])
        for key in ("arrays", "trained"):
            data[key] = data[key] and Path(archive.extract(data[key], folder))
        data["setup"] = Setup.from_json(data["setup"])
        return Take(**data)

    if Path(model["path"]).is_absolute() or ".." in Path(model["path"]).parts:
        raise ValueError("the port would be looked for outside NEW")
    model["unrun_lines"] = [SourceLine(**line) for line in model["unrun_lines"]]
    model["takes"] = list(map(take, model["takes"]))
    return Recording(**model)
