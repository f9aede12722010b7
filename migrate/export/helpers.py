"""The helpers and imports that an exported module may use."""

import functools

from rnn_migrate.emitting import Library

_CONNECTORS = "training/emitted/rlmodule_connectors.py"
# What the printed classes may name, beyond what the helpers import for themselves.
_IMPORTS = """
import sys
from dataclasses import replace
from ray import cloudpickle
from ray.rllib.connectors.env_to_module import FlattenObservations
from ray.rllib.core.columns import Columns
from ray.rllib.core.models.catalog import Catalog
from ray.rllib.core.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.models.torch.recurrent_net import RecurrentNetwork
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from ray.rllib.policy.view_requirement import ViewRequirement
"""


@functools.cache
def _library() -> Library:
    own = (f"export/emitted/{name}.py" for name in ("layers", "recurrence", "q_learning"))
    return Library([_CONNECTORS], _IMPORTS, private=own)


def library_with(file: str, imports: str) -> Library:
    """For a file that only sets up a class which is defined elsewhere."""
    return Library([_CONNECTORS, file], _IMPORTS + imports)


def helper_names() -> list[str]:
    return _library().names()


def complete(header: str, code: str) -> str:
    return _library().complete(header, code)
