"""`rnn-migrate checkpoint FILE --inspect`"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

from rnn_migrate.report.verdicts import printable

_ABOUT_THE_FILES = {
    "checkpoint": "Checkpoint",
    "layout": "Format",
    "ray": "Ray",
    "params": "Trial config",
    "iteration": "Iteration",
    "env_steps": "Environment steps",
}
_ABOUT_A_POLICY = {
    "algorithm": "algorithm",
    "policy_class": "a policy class of its own",
    "framework": "framework",
    "custom_model": "custom model",
    "network": "RLlib's own network",
    "observation": "observation",
    "action": "action",
    "filter": "filter",
    "adam_steps": "steps of Adam",
    "kl_coeff": "kl_coeff",
}


def format_inspection(found: Mapping[str, Any]) -> str:
    lines = [f"{label}: {found[key]}" for key, label in _ABOUT_THE_FILES.items() if found[key]]
    for name, policy in found["policies"].items():
        lines += ["", f"Policy {name}", *(f"  {line}" for line in _policy(policy))]
    lines += [f"\nPolicy {name!a} saved no weights" for name in found["weightless_policies"]]
    return printable("\n".join(lines))


def _policy(policy: Mapping[str, Any]) -> Iterator[str]:
    known = ((label, policy[key]) for key, label in _ABOUT_A_POLICY.items())
    yield from (f"{label}: {value}" for label, value in known if value is not None)
    layers = policy["layers"]
    yield f"layers: {sum(map(math.prod, layers.values())):,} numbers"
    width = max(map(len, layers))
    yield from (f"  {name:<{width}}  {tuple(shape)}" for name, shape in layers.items())
    yield from (f"note: {note}" for note in policy["notes"])
    for need in policy["needs"] or ["nothing more"]:
        first, *rest = need.splitlines()
        yield f"to convert: {first}"
        yield from (f"  {line}" for line in rest)
