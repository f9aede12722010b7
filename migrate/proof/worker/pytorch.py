"""What PyTorch runners share, and the one for a ModelV2."""

from typing import Any, Callable, Dict, List, Sequence
from unittest import mock

import numpy as np
import torch
import tree

from rnn_migrate.proof.worker import batches, measure, spaces
from rnn_migrate.proof.worker.catalog_model import CatalogModel
from rnn_migrate.proof.worker.keras_layout import KerasLayout
from rnn_migrate.proof.worker.project import Project
from rnn_migrate.proof.worker.records import Description, Json
from rnn_migrate.proof.worker.runner import Arrays, Runner, overrides, state_in
from rnn_migrate.proof.worker.torch_variables import StateDict
from rnn_migrate.proof.worker.trials import sample_inputs


class TorchRunner(Runner):
    setup: Json
    weights: StateDict
    # An original of PyTorch's saw several steps at once only as it learned, in training mode.
    learns_on_sequences = False

    def call(self, inputs: Arrays, training: Any) -> Arrays:
        """As `forward`, from tensors to tensors."""
        raise NotImplementedError

    def construct(self) -> Any:
        raise NotImplementedError

    def observe(self, rows: Any) -> Any:
        """The model's "obs", from rows that `preprocess` gave."""
        return rows

    def build(self) -> None:
        torch.manual_seed(0)
        self.model = self.construct()
        self.learns_on_sequences = self.setup["framework"] == "torch"
        self.act(sample_inputs(self, self.setup, "single step"))  # Lazy layers now get weights.
        self.weights = (StateDict if self.learns_on_sequences else KerasLayout)(self.model)

    def describe(self) -> Description:
        return Description(self.weights.describe(), self.state_shapes())

    def initial_state(self) -> List[Any]:
        return [as_array(part) for part in tree.flatten(self.model.get_initial_state())]

    def whole_states(self) -> List[int]:
        return [
            index for index, part in enumerate(self.initial_state()) if part.dtype.kind in "biu"
        ]

    @torch.no_grad()
    def forward(self, inputs: Arrays, training: bool = False) -> Arrays:
        has_steps = state_in(inputs) and len(inputs["obs"]) > len(inputs["seq_lens"])
        if training:
            outputs = self.learn(inputs)
        elif not (has_steps and self.learns_on_sequences):
            outputs = self.run(inputs, training)
        else:
            # Values for the advantages come from a pass of their own, which does not train.
            outputs = self.run(inputs, True)
            outputs.update({"values": self.values_alone(inputs)} if "values" in outputs else {})
        return {key: as_array(tensor) for key, tensor in outputs.items()}

    def values_alone(self, inputs: Arrays) -> Any:
        return self.run(inputs, False)["values"]

    def run(self, inputs: Arrays, training: bool) -> Arrays:
        return self.call(self.prepare(inputs, training), training)

    def learn(self, inputs: Arrays) -> Arrays:
        """A training pass, and then `custom_loss` with a stand-in for the algorithm's loss."""
        tensors = self.prepare(inputs, True)
        outputs = self.call(tensors, True)
        if not self.learns_on_sequences or not self.has_custom_loss():
            return outputs
        logits = outputs["logits"].tanh()
        with batches.keeping_counters(self.model):
            loss = self.custom_loss(logits[0].square().mean(), batches.for_loss(tensors, logits))
        return dict(outputs, custom_loss=loss)

    def has_custom_loss(self) -> bool:
        return overrides(self.model, "custom_loss")

    def custom_loss(self, policy_loss: Any, columns: Arrays) -> Any:
        raise NotImplementedError

    def prepare(self, inputs: Arrays, training: bool) -> Arrays:
        torch.manual_seed(0)  # Both sides then drop the same units.
        self.model.train(training)
        viewed = batches.viewed(self.model, inputs, training, self.observe)
        return tree.map_structure(_as_tensor, {**inputs, **viewed})

    def gradients(self, inputs: Arrays, weights: Arrays) -> Dict[int, Any]:
        outputs = self.learn(inputs) if "custom_loss" in weights else self.run(inputs, True)
        terms = [(outputs[name] * torch.tensor(weights[name])).sum() for name in weights]
        return self.weights.gradients(sum(map(_real_sum, terms)))

    def read(self, indices: Sequence[int]) -> List[Any]:
        return self.weights.read(indices)

    def write(self, indices: Sequence[int], value_of: Callable[[int], Any]) -> None:
        self.weights.write(indices, value_of)

    def keeps_layers(self) -> bool:
        return True  # It may, and building a second policy is the quickest way to tell.

    def shared_with_another_policy(self) -> List[int]:
        theirs = {id(tensor) for tensor in self.construct().state_dict(keep_vars=True).values()}
        return [index for index, own in enumerate(self.weights.tensors) if id(own) in theirs]

    def fingerprints(self, inputs: Arrays) -> Arrays:
        seen = [step[end] for step in self.trace_layers(inputs) for end in ("input", "output")]
        return {"tensors": np.array(seen, np.float32)} if seen else {}

    def trace_layers(self, inputs: Arrays) -> List[Json]:
        """Each layer that has weights, in the order in which they run, with what it saw."""
        indices = {id(tensor): index for index, tensor in enumerate(self.weights.tensors)}
        names = {module: name for name, module in self.model.named_modules() if name}
        steps = []

        def note(layer: Any, given: Any, result: Any) -> None:
            own = [indices[id(w)] for w in layer.parameters(recurse=False) if id(w) in indices]
            ends = [tree.flatten(end)[0] for end in (given, result) if own and tree.flatten(end)]
            if len(ends) == 2 and all(map(torch.is_tensor, ends)):
                first, last = (measure.fingerprint(as_array(end)) for end in ends)
                steps.append(
                    {"input": first, "output": last, "name": names[layer], "variable": own[0]}
                )

        hooks = [module.register_forward_hook(note) for module in names]
        try:
            self.forward(inputs)
        finally:
            for hook in hooks:
                hook.remove()
        return steps


class TorchModel(CatalogModel, TorchRunner):
    framework = "torch"
    observation_dtype: Any = np.float32
    takes_raw_observations = False

    def __init__(self, model: Any = None) -> None:
        self.model, self.columns_read = model, set()

    @classmethod
    def from_project(cls, project: Project, setup: Json) -> "TorchModel":
        self = cls()
        self.configure(project, setup)
        if self.config.get("_disable_preprocessor_api"):
            self.takes_raw_observations, self.flat_space = True, self.observation_space
            self.preprocess = lambda value: spaces.flatten(setup["observation"], value)
        self.build()
        return self

    def describe(self) -> Description:
        unasked = sorted(self.columns_read - set(super().views()))
        return TorchRunner.describe(self)._replace(views=self.views(), unasked=unasked)

    def views(self) -> Dict[str, str]:
        """Any others are fed as the model asks, so its outputs tell whether they are right."""
        return {key: view for key, view in super().views().items() if key.startswith("state_in")}

    def columns(self, inputs: Arrays) -> Arrays:
        return {key: inputs[key] for key in batches.keys_for(self.model) if key in inputs}

    def custom_loss(self, policy_loss: Any, columns: Arrays) -> Any:
        from ray.rllib.policy.sample_batch import SampleBatch

        columns = {key: columns[key] for key in columns if state_in(columns) or key != "seq_lens"}
        (loss,) = tree.flatten(self.model.custom_loss([policy_loss], SampleBatch(columns)))
        return loss

    def construct(self) -> Any:
        if not self.setup["is_original"]:
            return super().construct()
        # Old gym's sizes were Python's integers, and old PyTorch took NumPy's too.
        strict = torch.nn.RNNBase.__init__

        def lenient(*args: Any, **kwargs: Any) -> None:
            args, kwargs = tree.map_structure(_plain_integer, (args, kwargs))
            strict(*args, **kwargs)

        with mock.patch.object(torch.nn.RNNBase, "__init__", lenient):
            return super().construct()

    def observe(self, rows: Any) -> Any:
        if self.takes_raw_observations:
            return raw_batch(self.setup["observation"], rows)
        return rows.astype(self.observation_dtype)

    def call(self, inputs: Arrays, training: Any) -> Arrays:
        """The loss read the rows in the batch's order, even those of a time-major model."""
        if not state_in(inputs):
            return super().call(dict(inputs, seq_lens=None), training)
        outputs = super().call(inputs, training)
        rows, steps = len(outputs["logits"]), len(inputs["prev_rewards"])
        longest = int(inputs["seq_lens"].max()) * len(inputs["seq_lens"])
        if rows == longest < steps:
            raise ValueError("it gives no logits past the longest sequence")
        return outputs


def raw_batch(space: Json, rows: Any) -> Any:
    """The observations behind rows that `spaces.flatten` gave, stacked leaf by leaf."""
    stacked = tree.map_structure(lambda *parts: np.stack(parts), *spaces.unflatten(space, rows))
    return dict(stacked) if isinstance(stacked, dict) else stacked


def as_array(value: Any) -> Any:
    return value.detach().numpy().copy() if torch.is_tensor(value) else np.array(value)


def _as_tensor(array: Any) -> Any:
    return torch.tensor(array, dtype=torch.float32 if array.dtype == np.float64 else None)


def _real_sum(term: Any) -> Any:
    return term.real + term.imag if term.is_complex() else term


def _plain_integer(value: Any) -> Any:
    return int(value) if isinstance(value, np.integer) else value
