"""The kinds of thing that two runners compute, and what a difference in each means."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Quantity:
    family: str = ""  # One that exists for each variable or input shares a row of this name.
    is_output: bool = False  # what RLlib gets from the model as it acts
    per_step: bool = False
    explains: bool = False  # If it fails, other failures follow from that.
    method: str = ""  # of the port, that gives it
    cause: str | None = None  # the usual one, where inference agrees


_GRADIENT_CAUSE = "Only the gradients differ: look for a stop_gradient, or a py_func on the path."
_UPDATE_CAUSE = "Moving statistics change differently: check the momentum and when updates run."
# By the start of its key in a trial's results, which recordings hold.
MEASURED = {
    "logits": Quantity(is_output=True, per_step=True),
    "values": Quantity(is_output=True, per_step=True, method="value_function"),
    "state_out": Quantity(is_output=True),
    "state_init": Quantity(
        is_output=True,
        explains=True,
        method="get_initial_state",
        cause="From Ray 0.7.3 on, the initial state was zeros, whatever state_init held.",
    ),
    "custom_loss": Quantity(method="custom_loss"),
    "metric:": Quantity(method="metrics"),
    "gradient:": Quantity("gradients", cause=_GRADIENT_CAUSE),
    "loss gradient:": Quantity("gradients of custom_loss", method="custom_loss"),
    "updated:": Quantity("moving statistics", cause=_UPDATE_CAUSE),
    "updated at all:": Quantity("whether racing statistics move", cause=_UPDATE_CAUSE),
    "initial:": Quantity(
        "fresh initial weights",
        cause="The function is the same, but training starts elsewhere: check the initializer.",
    ),
    "constrained:": Quantity(
        "weight constraints",
        cause="Training keeps this weight in other bounds: check its constraint.",
    ),
    "random": Quantity(
        cause="Check the shape of each draw. Outside a Layer, Keras draws a fixed shape once."
    ),
    "py_func": Quantity(
        cause="The callback gets other arguments, or never runs. Outside a Layer, Keras drops it."
    ),
}
OF_LOSSES = ("custom_loss", "metric:", "loss gradient:")


def quantity_of(key: str) -> Quantity:
    return next((one for start, one in MEASURED.items() if key.startswith(start)), Quantity())
