"""Ray versions as users write them."""

import re

from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.releases import RayVersion


def parse_version(text: str) -> RayVersion:
    """Read "0.7.3", "v0.7.3" or "0.8.0.dev6". "0.7" is refused: behaviour changed within it."""
    match = re.fullmatch(r"v?(\d{1,4})\.(\d{1,4})\.(\d{1,4})(\.?(dev|rc|post)\d*)?", text.strip())
    if not match:
        raise MigrateError(f"{text!r} is not a Ray version. Give all three numbers, as in 0.7.3.")
    return int(match[1]), int(match[2]), int(match[3])
