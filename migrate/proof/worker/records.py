"""What a worker and the process that started it tell each other. Recordings hold the same."""

from typing import Any, Dict, List, Mapping, NamedTuple, Optional, Sequence

Json = Dict[str, Any]

# What can fail besides a trial. Recordings hold these keys.
LOSSES, GRADIENTS, SECOND_POLICY = "custom_loss", "gradients", "second policy"
IGNORES_OBSERVATION = "hardly depends on the observation"


class Trial(NamedTuple):
    """One kind of batch with one set of weights."""

    case: str
    seed: int = 0
    trained: bool = False
    rollout: Optional[str] = None  # a file of the user's own observations
    whole_numbers: bool = False  # whether the batch ends in rows of those

    @property
    def key(self) -> str:
        weights = "trained weights" if self.trained else "seed {}".format(self.seed)
        return "{}, {}".format(self.case, weights)


class Failure(NamedTuple):
    kind: str
    message: str
    site: Optional[Json]  # the user's "path" and "line"

    def __str__(self) -> str:
        place = " ({path}:{line})".format(**self.site) if self.site else ""
        return "{}: {}{}".format(self.kind, self.message, place)


class Description(NamedTuple):
    """A model as built, on either side. The defaults also stand for what a recording lacks."""

    variables: Sequence[Json]  # in creation order, with the fields of `weights.variables.Variable`
    state_shapes: Sequence[Sequence[int]]
    files: Sequence[str] = ()  # the user's, that were loaded
    # Of a ModelV2 or an RLModule. A ModelV1 asked for nothing, and so has only `unasked`.
    views: Mapping[str, str] = {}  # from where in an episode it takes each input
    unasked: Sequence[str] = ()  # inputs that it reads, though they are not among those
    listed_twice: Sequence[int] = ()  # among the trainable variables
    flattened: bool = False  # An RLModule takes observations only as one flat vector.
    # Of an original.
    outputs: Sequence[str] = ()
    state_shape: Any = None  # the config's, or what the class's own state called for
    whole_states: Sequence[int] = ()  # those that start as integers, and so count or index
    custom_loss: bool = False
    pinned: bool = False  # It draws random numbers, so a fixed pattern stands in for them.
    flat_noise: bool = False
    racing: Sequence[int] = ()  # variables that it updates in no fixed order
    lines: Sequence[Any] = ()  # the path and number of each line of the user's that ran
    # Of an original that was recorded.
    gain: float = 1.0  # of random weights
    at_bounds: bool = False  # whether every batch is drawn on the bounds of the space
    small_states: bool = False  # whether states are drawn between 0 and 0.1
    real_steps_only: bool = False  # whether what comes of padding was left out
    differentiable: bool = True
    with_constraints: bool = False  # whether weight constraints were tried
    failures: Mapping[str, Failure] = {}  # by trial, or by one of the keys above
    noise: Mapping[str, Mapping[str, float]] = {}  # the effect of rounding, by trial and output
    weak: Mapping[str, str] = {}  # why an output cannot tell much
    randomness: Mapping[str, bool] = {}  # the ways in which real draws vary, or do not
    private: bool = False  # Nothing is kept where a second policy would find it.
    shared: Optional[List[int]] = None  # the variables that a second policy read, if one was built

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Description":
        return cls(**data)._replace(failures=failures_from_json(data["failures"]))


def failures_from_json(data: Mapping[str, Json]) -> Dict[str, Failure]:
    return {key: Failure(**failure) for key, failure in data.items()}


def to_json(value: Any) -> Any:
    """`json` would write a named tuple as a list."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: to_json(item) for key, item in value.items()}
    return [to_json(item) for item in value] if isinstance(value, (list, tuple)) else value
