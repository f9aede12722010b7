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
from pathlib import Path
from typing import Any

from rnn_migrate.errors import MigrateError
from rnn_migrate.proof.records.results import SourceLine
from rnn_migrate.proof.records.settings import Trial
from rnn_migrate.proof.records.setup import Setup

FORMAT = 1
MANIFEST = "recording.json"


@dataclass
class Take:
    """The original under one setup."""

    label: str
    setup: Setup
    trials: list[Trial]
    original: dict[str, Any]  # as the legacy worker described it
    arrays: Path
    trained: Path | None = None

    @property
    def is_branch(self) -> bool:
        """Whether the setup is a scenario's with one switch flipped."""
        return " with " in self.label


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
        trials = [trial | {"rollout": member(trial["rollout"])} for trial in take.trials]
        files = {"arrays": member(take.arrays), "trained": member(take.trained)}
        return vars(take) | files | {"setup": take.setup.to_json(), "trials": trials}

    models = [asdict(one) | {"takes": list(map(take_json, one.takes))} for one in recordings]
    manifest = json.dumps({"format": FORMAT, "models": models})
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
            if manifest["format"] != FORMAT:
                raise MigrateError(
                    f"{file} has format {manifest['format']}, and this version reads {FORMAT}. "
                    "Record and replay with the same version of rnn-migrate."
                )
            return [_recording(model, archive, folder) for model in manifest["models"]]
    except OSError as error:
        raise MigrateError(f"cannot read {file}: {error.strerror}.") from None
    except (zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError):
        raise MigrateError(f"{file} is damaged, or is no recording made by --record.") from None


def _recording(model: dict[str, Any], archive: zipfile.ZipFile, folder: Path) -> Recording:
    def take(data: dict[str, Any]) -> Take:
        for trial in (trial for trial in data["trials"] if trial["rollout"]):
            trial["rollout"] = archive.extract(trial["rollout"], folder)
        for key in ("arrays", "trained"):
            data[key] = data[key] and Path(archive.extract(data[key], folder))
        data["setup"] = Setup.from_json(data["setup"])
        return Take(**data)

    if Path(model["path"]).is_absolute() or ".." in Path(model["path"]).parts:
        raise ValueError("the port would be looked for outside NEW")
    model["unrun_lines"] = [SourceLine(**line) for line in model["unrun_lines"]]
    model["takes"] = list(map(take, model["takes"]))
    return Recording(**model)
