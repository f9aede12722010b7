"""Prints what the installed Ray makes of configs, as JSON. Starts no cluster. Runs on Python 3.7.

With no input, old Ray's defaults. With [[algorithm, config], ...] on stdin, today's settings.
"""

import json
import sys


def old_defaults():
    from ray.rllib.agents import registry

    classes = {name: registry.get_agent_class(name) for name in registry.ALGORITHMS}
    return {name: cls._default_config for name, cls in classes.items()}


def todays_settings(algorithm, config):
    from ray.rllib.algorithms.registry import ALGORITHMS

    defaults = ALGORITHMS[algorithm]()[1]
    known = {*vars(defaults), *defaults.to_dict(), "num_workers", "num_cpus_for_driver"}
    made = defaults.update_from_dict(config)
    names = {key: made._translate_special_keys(key, warn_deprecated=False) for key in known}
    return {key: getattr(made, name) for key, name in names.items() if hasattr(made, name)}


if __name__ == "__main__":
    asked = sys.stdin.read()
    answer = [todays_settings(*case) for case in json.loads(asked)] if asked else old_defaults()
    print("\n" + json.dumps(answer, default=lambda _: "<object>"))
