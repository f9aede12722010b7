"""Runs beside an RLModule of the user's project: saves it, with a file that sets it up."""

from __future__ import annotations

import shutil
from typing import Any

import torch
from ray.rllib.core.rl_module import RLModule
from ray.rllib.models.preprocessors import ATARI_RAM_OBS_SHAPE
from ray.rllib.utils.spaces.space_utils import flatten_space

from rnn_migrate.export.helpers import library_with
from rnn_migrate.export.order import ExportOrder
from rnn_migrate.export.set_up import set_up_source

_HELPERS = "rules/project/emitted/rlmodule_helpers.py"


def write(port: Any, home: str, reads_previous: bool, **fields: Any) -> dict[str, Any]:
    """`home` is the module that defines the class. Returns the fields of each weight's `Place`."""
    order, module = ExportOrder(**fields), port.model
    if type(module).__module__ != home:
        raise ImportError(f"a saved module names its class, and `import {home}` does not find it")
    steps = None
    if port.takes_raw_observations:
        shapes = [leaf.shape for leaf in flatten_space(port.observation_space)]
        is_preprocessed = order.has_filter or ATARI_RAM_OBS_SHAPE in shapes
        steps = ["Preprocess()"] * is_preprocessed
        module.model_config |= {"preprocessed_by_connector": True} if is_preprocessed else {}
    views = getattr(module, "view_requirements", {})
    shifts = [-int(shift) for key in views.keys() - {"obs"} for shift in views[key].shift_arr]
    lookback = max(1, *shifts) if shifts else None
    space, config = port.observation_space, module.model_config
    code = set_up_source(order, space, config, reads_previous, steps, lookback)
    header = (
        f'"""Sets up {order.name}, of the project\'s {home}, with the weights beside this file."""'
    )
    library = library_with(_HELPERS, f"from {home} import {order.name}")
    order.run(library.complete(header, code))
    shutil.rmtree(order.weights, ignore_errors=True)
    module.save_to_path(order.weights)
    saved = RLModule.from_checkpoint(order.weights).state_dict()
    torch.testing.assert_close(saved, module.state_dict(), rtol=0, atol=0)
    return {
        key: {"position": position, "shape": list(saved[key].shape)}
        for position, key in enumerate(port.weights.keys)
    }
