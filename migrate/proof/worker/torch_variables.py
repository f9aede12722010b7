"""The weights of a PyTorch module, under the keys of its state dict."""

import functools
from typing import Any, Callable, Dict, List, Sequence

import torch

from rnn_migrate.proof.worker.records import Json
from rnn_migrate.proof.worker.variables import class_names, look_up_stack

# The roles that decide how a variable's random values are drawn, where PyTorch's name hides them.
NORM_ROLES = {
    "weight": "gamma",
    "bias": "beta",
    "running_mean": "moving_mean",
    "running_var": "moving_variance",
}
SETTINGS = ("eps", "momentum", "padding", "stride", "dilation", "batch_first", "nonlinearity")


def note_sites() -> None:
    """From now on each module remembers the user's line that made it."""
    construct = torch.nn.Module.__init__

    @functools.wraps(construct)
    def noting(module: Any, *args: Any, **kwargs: Any) -> None:
        construct(module, *args, **kwargs)
        vars(module)["_made_at"] = look_up_stack()[1]

    torch.nn.Module.__init__ = noting


class StateDict:
    def __init__(self, model: Any) -> None:
        self.model = model
        keys: Dict[int, str] = {}  # A tensor that two modules share has its first key.
        entries = model.state_dict(keep_vars=True)
        for key, tensor in entries.items():
            keys.setdefault(id(tensor), key)
        self.keys = list(keys.values())
        self.tensors = [entries[key] for key in self.keys]
        whole = [i for i, tensor in enumerate(self.tensors) if not tensor.is_floating_point()]
        self._whole = dict(zip(whole, self.read(whole)))

    def describe(self) -> List[Json]:
        modules = dict(self.model.named_modules())
        layers: Dict[str, int] = {}
        described = []
        for index, (key, tensor) in enumerate(zip(self.keys, self.tensors)):
            path, _, role = key.rpartition(".")
            owner = modules.get(path)
            classes = class_names(owner)
            if "Norm" in classes[0]:
                role = NORM_ROLES.get(role, role)
            settings = {
                name: str(getattr(owner, name)) for name in SETTINGS if hasattr(owner, name)
            }
            described.append(
                {
                    "name": key,
                    "role": "embeddings" if "Embedding" in classes else role,
                    "shape": list(tensor.shape),
                    "dtype": str(tensor.dtype).rpartition(".")[2],
                    "trainable": tensor.requires_grad,
                    # A model's own parameters are no layer, and may be declared in any order.
                    "layer": layers.setdefault(path or key, len(layers)),
                    "layer_classes": classes if path else [],
                    "settings": settings,
                    "site": vars(owner).get("_made_at"),
                    "position": index,
                    "outputs_first": True,
                }
            )
        return described

    def read(self, indices: Sequence[int]) -> List[Any]:
        return [self.tensors[index].detach().numpy().copy() for index in indices]

    def write(self, indices: Sequence[int], value_of: Callable[[int], Any]) -> None:
        for index in indices:
            value = value_of(index)
            if index in self._whole and not value.any():  # Masks and indices are never drawn.
                value = self._whole[index]
            self.tensors[index].data.copy_(torch.tensor(value))

    def gradients(self, total: Any) -> Dict[int, Any]:
        learned = {i: tensor for i, tensor in enumerate(self.tensors) if tensor.requires_grad}
        if not total.requires_grad:
            return {}
        found = torch.autograd.grad(total, list(learned.values()), allow_unused=True)
        dense = {
            i: g.to_dense() if g.is_sparse else g for i, g in zip(learned, found) if g is not None
        }
        return {index: gradient.numpy() for index, gradient in dense.items()}
