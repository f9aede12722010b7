"""Asks the real RLlib what settings a trainer ends up with. Builds no trainer and no cluster."""

import json
from typing import Any, Dict, Optional


def old_defaults(algorithm: str) -> Any:
    from ray.rllib.agents.registry import get_agent_class

    return _plain(get_agent_class(algorithm)._default_config)


def todays_settings(
    algorithm: str, base: str, config: Dict[str, Any], classes: str, upgrader: Optional[str]
) -> Any:
    """`classes` and `upgrader` are the source of the modules that the migration wrote.

    Only settings that today's config class has are given, since it takes any other in silence.
    """
    from ray.rllib.algorithms.registry import ALGORITHMS

    names = {"__name__": "migrated"}  # type: Dict[str, Any]
    exec(classes, names)
    made = (names.get("Classic" + algorithm) or ALGORITHMS[base]()[0]).get_default_config()
    known = set(vars(made)).union(made.to_dict(), ["num_workers", "num_cpus_for_driver"])
    if upgrader:
        exec(upgrader, names)
        config = names["upgraded"](algorithm, config)
    made.update_from_dict(config)
    attributes = {key: made._translate_special_keys(key, warn_deprecated=False) for key in known}
    return _plain({k: getattr(made, name) for k, name in attributes.items() if hasattr(made, name)})


def _plain(value: Any) -> Any:
    return json.loads(json.dumps(value, default=lambda _: "<object>", skipkeys=True))
