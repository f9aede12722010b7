"""Whether a project as a whole is on old RLlib, and on which release."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from rnn_migrate.analysis import hints
from rnn_migrate.analysis.inventory import LegacyModel
from rnn_migrate.analysis.pins import Pins
from rnn_migrate.analysis.request import Request
from rnn_migrate.analysis.workspace import Workspace, imported_names
from rnn_migrate.knowledge.ray_names import LATE_WORDS, TELLING_WORDS
from rnn_migrate.knowledge.releases import (
    USUAL_WRAPPING_RELEASE,
    RayVersion,
    runs_legacy_models,
)
from rnn_migrate.knowledge.targets import takes_gymnasium
from rnn_migrate.knowledge.todays_settings import STACK_KEYS

# A file with one of these words, or of these names, tells of no old release.
_MIGRATED = (*STACK_KEYS, "upgraded(", "on today's RLlib", ".config.clip_actions")
_HELPERS = ("gym_compat", "stock_models", "rlmodule_")
_RECORDED = re.compile(r'""".* as in Ray (\d+)\.(\d+)\.(\d+), on today\'s RLlib')


@dataclass(frozen=True)
class ProjectOrigin:
    uses_rllib: bool
    is_old: bool
    ray: RayVersion | None  # as stated or pinned, else as its models' imports suggest
    evidence: str
    is_release_stated: bool = False

    @property
    def release(self) -> RayVersion:
        """The one whose defaults and losses are kept."""
        return self.ray or USUAL_WRAPPING_RELEASE


def project_origin(
    workspace: Workspace, request: Request, scope: Sequence[Path], models: Sequence[LegacyModel]
) -> ProjectOrigin:
    everything = [*workspace.sources.python_files(), *workspace.sources.other_files()]
    if not models and not any(hints.mentions_rllib(workspace.text(path)) for path in everything):
        return ProjectOrigin(False, False, None, "nothing uses RLlib")
    stated = [(request.from_ray, "--from-ray")]
    stated += [(scenario.ray, "the scenario") for scenario in request.scenarios]
    is_told = any(version for version, _ in stated)
    stated += [(v, f"the pin in {p.name}") for v, p in Pins(workspace).of("ray", scope[0])]
    if old := [(v, evidence) for v, evidence in stated if v and not takes_gymnasium(v)]:
        is_sure = is_told or len({version for version, _ in old}) == 1
        return ProjectOrigin(True, True, *old[0], is_release_stated=is_sure)
    # A later pin may be the upgrade's target, so the code has the last word.
    if models:
        origin = next((m.origin for m in models if m.origin.version), models[0].origin)
        ray = _suggested_release(workspace, scope, origin.version)
        return ProjectOrigin(True, True, ray, origin.evidence)
    is_pinned = any(version for version, _ in stated)
    for path in scope:
        if _is_written_for_old_ray(workspace, path, is_pinned):
            ray = _suggested_release(workspace, scope, None)
            return ProjectOrigin(True, True, ray, f"the code in {path.name}")
    return ProjectOrigin(True, False, next((v for v, _ in stated if v), None), "nothing is old")


def _suggested_release(
    workspace: Workspace, scope: Sequence[Path], of_models: RayVersion | None
) -> RayVersion | None:
    """The one that an earlier run wrote down, or the latest that any pin or word tells of."""
    texts = [workspace.text(path) for path in scope if not path.stem.startswith(_HELPERS)]
    texts = list(filter(hints.mentions_rllib, texts))
    if recorded := next(filter(None, map(_RECORDED.match, texts)), None):
        return int(recorded[1]), int(recorded[2]), int(recorded[3])
    texts = [t.replace("'", '"') for t in texts if not any(mark in t for mark in _MIGRATED)]
    pins = Pins(workspace)
    told = [
        release
        for release, words in TELLING_WORDS.items()
        if any(word in text for text in texts for word in words)
    ]

    def fitting(releases: Iterable[RayVersion]) -> list[RayVersion]:
        old = (release for release in releases if not takes_gymnasium(release))
        return [release for release in old if of_models is None or runs_legacy_models(release)]

    pinned = fitting(pins.of_ray_anywhere("==", "~=", "="))
    hinted = pinned or fitting([*told, *pins.of_ray_anywhere(">=", "<=")])
    return max([*hinted, *filter(None, [of_models])], default=None)


def _is_written_for_old_ray(workspace: Workspace, path: Path, is_pinned: bool) -> bool:
    text = workspace.text(path)
    if not hints.may_serve_old_rllib(text):
        return False
    if re.search(hints.OLD_TRAINER_CODE, text):
        # A project that has moved on may use an old key's name for something of its own.
        has_moved_on = is_pinned and workspace.mentioning("import gymnasium", "from gymnasium")
        return not has_moved_on or bool(re.search(hints.OLD_TRAINER_IMPORT, text))
    if not is_pinned and re.search(hints.OLD_EXPERIMENT, text):
        is_late = any(word in text for word in LATE_WORDS) or workspace.mentioning(*LATE_WORDS)
        return not is_late and not any(key in text for key in STACK_KEYS)
    # Today's Ray can be given a gym environment through a wrapper.
    is_python = path.suffix in (".py", ".ipynb")
    libraries = (
        {n.split(".")[0] for n in imported_names(workspace.outline(path).tree)} if is_python else ()
    )
    return not is_pinned and "gym" in libraries and not workspace.mentioning("gymnasium")
