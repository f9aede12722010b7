"""What a proof needs of a model, whatever its era and framework. Any two can be compared."""

from typing import Any, Callable, Dict, List, Sequence

import numpy as np

from rnn_migrate.proof.worker.records import Description

Arrays = Dict[str, Any]
COLUMNS = ("obs", "prev_actions", "prev_rewards")  # the inputs that have a row for each step


class Runner:
    """A variable is known by its place in `describe().variables`."""

    model: Any
    preprocess: Callable[[Any], Any]  # from an environment's observation to a row of "obs"
    width: int  # of a row of logits

    def describe(self) -> Description:
        raise NotImplementedError

    def initial_state(self) -> List[Any]:
        return list(self.model.get_initial_state())

    def forward(self, inputs: Arrays, training: bool = False) -> Arrays:
        """From COLUMNS, "seq_lens" and "state_in_N" to "logits", "values" and "state_out_N"."""
        raise NotImplementedError

    def act(self, inputs: Arrays, explore: bool = False) -> Arrays:
        """As `forward`, for one step of a rollout."""
        return self.forward(inputs)

    def gradients(self, inputs: Arrays, weights: Arrays) -> Dict[int, Any]:
        """By variable, of the sum of the named outputs or losses, each times its weights."""
        raise NotImplementedError

    def read(self, indices: Sequence[int]) -> List[Any]:
        raise NotImplementedError

    def write(self, indices: Sequence[int], value_of: Callable[[int], Any]) -> None:
        raise NotImplementedError

    def initialize(self) -> None:
        """Give the variables their first values, unless they are born with them."""

    def build_losses(self) -> None:
        """Add `custom_loss` and the metrics to a training pass, where RLlib calls them."""

    def constrained(self) -> Dict[int, Any]:
        """What an optimizer would make of each variable that has a constraint."""
        return {}

    def check_slices(self) -> None:
        """Raise if a slice lies past the end of its tensor, and so is empty without an error."""

    def depends_on_inputs(self, output: str) -> bool:
        return True

    def fingerprints(self, inputs: Arrays) -> Arrays:
        """Of the "tensors" on the way to the outputs, to look a port's layer outputs up in."""
        return {}

    def keeps_layers(self) -> bool:
        """Whether the code keeps a layer where the next policy would find it."""
        return False

    def shared_with_another_policy(self) -> List[int]:
        """The variables that a second policy reads too. This one may be of no use afterwards."""
        raise NotImplementedError("only one policy can be built")

    def close(self) -> None:
        """Free the weights."""

    def whole_states(self) -> List[int]:
        return []

    def state_shapes(self) -> List[List[int]]:
        return [list(np.shape(part)) for part in self.initial_state()]


def numbered(prefix: str, parts: Sequence[Any]) -> Arrays:
    return {"{}_{}".format(prefix, index): part for index, part in enumerate(parts)}


def state_in(arrays: Arrays, prefix: str = "state_in") -> List[Any]:
    """The inverse of `numbered`."""
    count = sum(key.startswith(prefix + "_") for key in arrays)
    return [arrays["{}_{}".format(prefix, index)] for index in range(count)]


def usual_view(key: str) -> str:
    """From where in an episode RLlib takes this input, unless a model asks otherwise."""
    sources = {"prev_actions": "actions", "prev_rewards": "rewards"}
    source = sources.get(key, key.replace("state_in", "state_out"))
    return "{} at shift {}".format(source, 0 if key == "obs" else -1)


def overrides(instance: Any, method: str) -> bool:
    return sum(method in vars(cls) for cls in type(instance).__mro__) > 1
