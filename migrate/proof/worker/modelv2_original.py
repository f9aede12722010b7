"""Describes a ModelV2 as an original. It need have no graph, so it is run to see what it does."""

from typing import Any, Dict, List

import numpy as np

from rnn_migrate.proof.worker import tracing
from rnn_migrate.proof.worker.records import Description, Json
from rnn_migrate.proof.worker.runner import Arrays, Runner, overrides, usual_view
from rnn_migrate.proof.worker.trials import sample_inputs

ENDS = {"logits": "logits", "values": "values", "state": "state_out", "loss": "custom_loss"}


def describe(runner: Runner, setup: Json) -> Description:
    described = runner.describe()
    for key, view in described.views.items():
        if view != usual_view(key):
            raise NotImplementedError(f"a proof cannot feed `{key}` as {view}")
    runner.initialize()
    inputs, has_loss = sample_inputs(runner, setup), overrides(runner.model, "custom_loss")
    fixed = [index for index, v in enumerate(described.variables) if not v["trainable"]]
    fresh = dict(zip(fixed, runner.read(fixed)))
    with tracing.tracing_lines():
        outputs = runner.forward(inputs)
        runner.act(sample_inputs(runner, setup, "single step"))
        first, second = (runner.forward(inputs, training=True) for _ in range(2))
    reach = _reach(runner, inputs, first if has_loss else outputs)
    runner.write(fixed, fresh.__getitem__)  # Training has moved the statistics.
    for index, variable in enumerate(described.variables):
        ends = [end for end, found in reach.items() if found is None or index in found]
        variable["reached_by"] = ["logits"] if index in fresh else ends
    is_random = any(np.any(np.abs(first[key] - second[key]) > 0) for key in outputs)
    return described._replace(
        outputs=sorted(outputs),
        whole_states=runner.whole_states(),
        custom_loss=has_loss,
        pinned=is_random and setup["framework"] != "torch",
    )


def _reach(runner: Runner, inputs: Arrays, outputs: Arrays) -> Dict[str, Any]:
    """For each kind of output, the variables that have a gradient; None if it cannot be taken."""
    reach: Dict[str, Any] = {}
    for end, start in ENDS.items():
        names: List[str] = [name for name in outputs if name.startswith(start)]
        ones = {name: np.ones(np.shape(outputs[name]), np.float32) for name in names}
        try:
            reach[end] = set(runner.gradients(inputs, ones)) if ones else set()
        except Exception:  # The training trial meets the same error, and reports it.
            reach[end] = None
    return reach
