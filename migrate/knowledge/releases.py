"""Which behaviour a Ray version had around the user's hook."""

from __future__ import annotations

from dataclasses import dataclass

RayVersion = tuple[int, int, int]
DEFAULT_POLICY = "default_policy"

# From this release RLlib wrapped ModelV1 classes, and took over their value branch and state.
FIRST_WRAPPING_RELEASE: RayVersion = (0, 7, 3)


def format_version(version: RayVersion) -> str:
    return ".".join(map(str, version))


@dataclass(frozen=True)
class RayOrigin:
    """The Ray that a class ran on, as far as it is known."""

    # Import paths only tell the era; they stand for its usual release, 0.6.6 or 0.7.7.
    version: RayVersion | None
    evidence: str

    @property
    def wraps_models(self) -> bool:
        """An unknown version counts as early: the class's own hooks are taken at their word."""
        return self.version is not None and self.version >= FIRST_WRAPPING_RELEASE


UNKNOWN_ORIGIN = RayOrigin(None, "nothing names the Ray version")
