"""PyTorch's weights as Keras would hold them, for a port whose original is TensorFlow's."""

import re
from itertools import compress
from typing import Any, Callable, Dict, List, Sequence

import numpy as np
import torch

from rnn_migrate.proof.worker.records import Json
from rnn_migrate.proof.worker.torch_variables import StateDict

RECURRENT_ROLES = {"weight_ih": "kernel", "weight_hh": "recurrent_kernel", "bias_ih": "bias"}
_KERNELS = (torch.nn.Linear, torch.nn.Conv1d, torch.nn.Conv2d, torch.nn.Conv3d)


class KerasLayout(StateDict):
    """A recurrent layer has two biases. Keras's GRU stacks them, and its other cells have one."""

    def __init__(self, model: Any) -> None:
        self.native = StateDict(model)
        super().__init__(model)
        kept = [not re.search("bias_hh|_tracked$", key) for key in self.keys]
        self.keys, self.tensors = (list(compress(x, kept)) for x in (self.keys, self.tensors))

    def describe(self) -> List[Json]:
        variables = super().describe()
        layers: Dict[Any, int] = {}
        for described, value in zip(variables, self.read(range(len(variables)))):
            # One module may hold several layers, as in "bias_ih_l1".
            role, _, rest = described["role"].partition("_l")
            described["role"] = RECURRENT_ROLES.get(role, described["role"])
            layer = layers.setdefault((described["layer"], rest), len(layers))
            described.update(shape=list(value.shape), layer=layer, outputs_first=False, settings={})
        return variables

    def read(self, indices: Sequence[int]) -> List[Any]:
        found = [self.native.read(self._parts(index)) for index in indices]
        return [self._to_keras(index, parts, sum) for index, parts in zip(indices, found)]

    def gradients(self, total: Any) -> Dict[int, Any]:
        found = self.native.gradients(total)
        parts = {i: [found[p] for p in self._parts(i) if p in found] for i in range(len(self.keys))}
        return {i: self._to_keras(i, one, lambda both: both[0]) for i, one in parts.items() if one}

    def write(self, indices: Sequence[int], value_of: Callable[[int], Any]) -> None:
        for index in indices:
            parts, value = self._parts(index), self._gates_swapped(index, value_of(index))
            values = [value.transpose(np.argsort(self._axes(index, value.ndim)))]
            if len(parts) == 2:
                values = list(value) if value.ndim == 2 else [value, np.zeros_like(value)]
            self.native.write(
                parts, dict(zip(parts, map(np.ascontiguousarray, values))).__getitem__
            )

    def _to_keras(self, index: int, parts: List[Any], join: Callable[[Any], Any]) -> Any:
        if len(parts) == 1:
            return self._gates_swapped(index, parts[0].transpose(self._axes(index, parts[0].ndim)))
        return self._gates_swapped(index, np.stack(parts)) if self._is_gru(index) else join(parts)

    def _parts(self, index: int) -> List[int]:
        key = self.keys[index]
        names = dict.fromkeys([key, key.replace("bias_ih", "bias_hh")])
        return [self.native.keys.index(name) for name in names]

    def _axes(self, index: int, rank: int) -> List[int]:
        """Keras has a kernel's inputs and outputs last, and PyTorch has them first, reversed."""
        key = self.keys[index]
        is_kernel = isinstance(self._owner(index), _KERNELS) or re.search("weight_[ih]h", key)
        return [*range(2, rank), 1, 0] if is_kernel and rank > 1 else list(range(rank))

    def _gates_swapped(self, index: int, value: Any) -> Any:
        """A GRU's update gate comes first in Keras, and second in PyTorch."""
        if not self._is_gru(index):
            return value
        first, second, candidate = np.split(value, 3, -1)
        return np.concatenate([second, first, candidate], -1)

    def _is_gru(self, index: int) -> bool:
        return isinstance(self._owner(index), (torch.nn.GRU, torch.nn.GRUCell))

    def _owner(self, index: int) -> Any:
        return self.model.get_submodule(self.keys[index].rpartition(".")[0])
