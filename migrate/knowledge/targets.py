"""The releases of Ray that a project can be moved to."""

from rnn_migrate.knowledge.releases import RayVersion

OLDEST_TARGET: RayVersion = (2, 9, 0)
NEWEST_TARGET: RayVersion = (2, 61, 0)
TARGETS = {"2.9": OLDEST_TARGET, "2.61": NEWEST_TARGET}


def takes_gymnasium(ray: RayVersion) -> bool:
    return ray >= (2, 3, 0)
