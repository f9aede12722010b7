"""Why a ModelV2 does not become an RLModule, and what to know about one that does."""

from rnn_migrate.diagnostics import define
from rnn_migrate.rules.codes import by_hand

_OR_BY_HAND = "or port the class by hand and check it with `rnn-migrate verify`."

OLD_STACK_ONLY = define(
    "RNN130", "old-stack-only", "decline",
    "The class relies on a part of ModelV2 that an RLModule has no equal for.",
    f"Remove that use, {_OR_BY_HAND}",
)  # fmt: skip
UNSUPPLIED_INPUT = define(
    "RNN131", "unsupplied-input", "decline",
    "The class reads an input other than an episode's observations, actions and rewards.",
    f"Put that input in the observation, {_OR_BY_HAND}",
)  # fmt: skip
UNCLEAR_CONSTRUCTION = define(
    "RNN132", "unclear-construction", "decline",
    "The class's bases or constructor do not map onto `TorchRLModule.setup`.",
    f"Derive from `TorchModelV2, nn.Module` and call both constructors plainly, {_OR_BY_HAND}",
)  # fmt: skip
NEEDS_LEARNER = define(
    "RNN133", "needs-learner", "decline",
    "The class has no value, or serves an algorithm whose RLModule needs more than a value.",
    f"If it ran under PPO or IMPALA, say so in a scenario, {_OR_BY_HAND}",
)  # fmt: skip
NOT_EXPORTED = define(
    "RNN134", "not-exported", "decline",
    "A TensorFlow model could not be written as a proven PyTorch RLModule.",
    "Give a scenario with its spaces and options, or leave out `--to rlmodule`.",
)  # fmt: skip

OLD_NETWORK_KEPT = define(
    "RNN230", "old-network-kept", "note",
    "The RLModule holds one of RLlib's old networks as a layer. It works, but is deprecated.",
    "Replace it with plain PyTorch layers before Ray drops the old API stack.",
)  # fmt: skip
EXPORTED = define(
    "RNN231", "exported", "note",
    "A TensorFlow model was written as a PyTorch RLModule, for one scenario's spaces and options.",
    "Delete the TensorFlow class once `rnn-migrate checkpoint` has converted its checkpoints.",
)  # fmt: skip
NEVER_TRAINING = define(
    "RNN234", "never-training", "note",
    "`is_training` was false in `forward` even while the model learned, and still is.",
    "Write `self.training` if dropout and batch norm were meant to train. That changes results.",
)  # fmt: skip
MOVED_WHEN_USED = define(
    "RNN235", "moved-when-used", "note",
    "The source does not spell a config out, so it gets its `RLModuleSpec` at run time.",
    "Nothing, or pass the class in an `RLModuleSpec` and delete rlmodule_configs.py.",
)  # fmt: skip
ACTED_LATE = define(
    "RNN236", "acted-late", "note",
    "Beside a longer view, the old stack gave an acting model its actions and rewards a step late.",
    "Nothing: the module now acts on the steps that it learns on. Its actions can differ.",
)  # fmt: skip
MIXED_SEQUENCES = define(
    "RNN237", "mixed-sequences", "note",
    "With `_time_major`, that release of Ray mixed up the sequences that a model learned on.",
    "Have `forward_rnn` return its logits and values batch-major, as the loss reads them.",
)  # fmt: skip
OLD_STACK_CONFIG = by_hand(
    232, "old-stack-config",
    "A config or a call names a model that is now an RLModule, and could not be moved with it.",
    "Pass the class in an `RLModuleSpec`, as docs/rlmodule.md shows.",
)  # fmt: skip
OLD_STACK_CALL = by_hand(
    233, "old-stack-call",
    "Code uses policies or ModelV2 methods, which the new API stack does not have.",
    "Act through `algorithm.get_module()`, as docs/rlmodule.md shows.",
)  # fmt: skip
