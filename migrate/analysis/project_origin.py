"""Whether a project as a whole is on old RLlib, and on which release."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rnn_migrate.analysis import hints
from rnn_migrate.analysis.inventory import LegacyModel, Request
from rnn_migrate.analysis.pins import Pins
from rnn_migrate.analysis.workspace import Workspace, imported_names
from rnn_migrate.knowledge.releases import RayVersion
from rnn_migrate.knowledge.targets import takes_gymnasium


@dataclass(frozen=True)
class ProjectOrigin:
    uses_rllib: bool
    is_old: bool
    ray: RayVersion | None  # as stated or pinned, else as its models' imports suggest
    evidence: str


def project_origin(
    workspace: Workspace, request: Request, scope: Sequence[Path], models: Sequence[LegacyModel]
) -> ProjectOrigin:
    everything = [*workspace.sources.python_files(), *workspace.sources.other_files()]
    if not models and not any(hints.mentions_rllib(workspace.text(path)) for path in everything):
        return ProjectOrigin(False, False, None, "nothing uses RLlib")
    stated = [(request.from_ray, "--from-ray")]
    stated += [(scenario.ray, "the scenario") for scenario in request.scenarios]
    stated += [(v, f"the pin in {p.name}") for v, p in Pins(workspace).of("ray", scope[0])]
    for version, evidence in stated:
        if version and not takes_gymnasium(version):
            return ProjectOrigin(True, True, version, evidence)
    # A later pin may be the upgrade's target, so the code has the last word.
    if models:
        origin = next((m.origin for m in models if m.origin.version), models[0].origin)
        return ProjectOrigin(True, True, origin.version, origin.evidence)
    is_pinned = any(version for version, _ in stated)
    for path in scope:
        if _is_written_for_old_ray(workspace, path, is_pinned):
            return ProjectOrigin(True, True, None, f"the code in {path.name}")
    return ProjectOrigin(True, False, next((v for v, _ in stated if v), None), "nothing is old")


def _is_written_for_old_ray(workspace: Workspace, path: Path, is_pinned: bool) -> bool:
    text = workspace.text(path)
    if not hints.may_serve_old_rllib(text):
        return False
    if re.search(hints.OLD_TRAINER_CODE, text):
        return True
    # Today's Ray can be given a gym environment through a wrapper.
    is_python = path.suffix in (".py", ".ipynb")
    libraries = (
        {n.split(".")[0] for n in imported_names(workspace.outline(path))} if is_python else ()
    )
    return not is_pinned and "gym" in libraries and not workspace.mentioning("gymnasium")
