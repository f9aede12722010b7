"""Finds the variables whose value after a run depends on the order in which ops happen to run."""

import itertools
from typing import Any, Dict, Iterable, List, Sequence

from rnn_migrate.proof.worker import graph

OVERWRITES = ("Assign", "AssignVariableOp")
ADDITIONS = ("AssignAdd", "AssignSub", "AssignAddVariableOp", "AssignSubVariableOp")
CONDUITS = ("Switch", "RefSwitch", "Enter", "RefEnter", "Identity", "RefIdentity")


def racing_variables(fetches: Iterable[Any], variables: Sequence[Any]) -> List[int]:
    """Those with two updates of which neither waits for the other, as in a shared batch norm."""
    writes: Dict[Any, List[Any]] = {}
    for op in graph.ancestors(fetches):
        if op.type in OVERWRITES + ADDITIONS:
            writes.setdefault(_target(op), []).append(op)
    return [
        index
        for index, variable in enumerate(variables)
        if not variable.trainable and _race(variable.op, writes.get(variable.op, []))
    ]


def _target(write: Any) -> Any:
    op = write.inputs[0].op
    while op.type in CONDUITS:
        op = op.inputs[0].op
    return op


def _race(variable: Any, writes: List[Any]) -> bool:
    if len(writes) < 2 or all(_commutes(variable, write) for write in writes):
        return False
    earlier = {write: graph.ancestors([write]) for write in writes}
    pairs = itertools.combinations(writes, 2)
    return any(a not in earlier[b] and b not in earlier[a] for a, b in pairs)


def _commutes(variable: Any, write: Any) -> bool:
    """Steps that do not depend on the variable, like a counter's, add up in any order."""
    return write.type in ADDITIONS and variable not in graph.ancestors([write.inputs[1]])
