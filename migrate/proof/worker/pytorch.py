"""PyTorch models as runners: a ModelV2, and an RLModule."""

from typing import Any, List

import torch

from rnn_migrate.proof.worker.runner import COLUMNS, Arrays, Runner, numbered, state_in


class TorchModel(Runner):
    def __init__(self, model: Any) -> None:
        self.model = model

    @torch.no_grad()
    def forward(self, inputs: Arrays, training: bool = False) -> Arrays:
        tensors = {key: torch.tensor(array) for key, array in inputs.items()}
        logits, values, state = self.call(tensors)
        outputs = dict(numbered("state_out", state), logits=logits, values=values)
        return {key: tensor.detach().numpy() for key, tensor in outputs.items()}

    def call(self, inputs: Arrays) -> Any:
        batch = {key: inputs[key] for key in COLUMNS}
        logits, state = self.model(batch, state_in(inputs), inputs["seq_lens"])
        return logits, self.model.value_function(), state


class Module(TorchModel):
    def initial_state(self) -> List[Any]:
        return list(self.model.get_initial_state().values())

    def call(self, inputs: Arrays) -> Any:
        batch, state = {key: inputs[key] for key in COLUMNS}, state_in(inputs)
        if state:
            batch = {key: rows.unflatten(0, (len(state[0]), -1)) for key, rows in batch.items()}
            batch["seq_lens"] = inputs["seq_lens"]
            batch["state_in"] = {str(index): part for index, part in enumerate(state)}
        outputs = self.model.forward_inference(batch)
        logits, values = outputs["action_dist_inputs"], self.model.compute_values(batch)
        if not state:
            return logits, values, []
        return logits.flatten(0, 1), values.flatten(), list(outputs["state_out"].values())
