"""What users are told about their environments and set-up files."""

from rnn_migrate.diagnostics import define
from rnn_migrate.rules.codes import by_hand

OLD_GYM = by_hand(
    340,
    "old-gym",
    "Code that was written for gym could not be moved to gymnasium.",
    "Update it by hand; the message says how.",
)
OTHER_ENVIRONMENT = define(
    "RNN341",
    "changed-environment",
    "note",
    "An environment now comes from another version or through an adapter.",
    "Check that it still poses the task that you want.",
)
OLD_PIN = by_hand(
    342,
    "old-pin",
    "A set-up file asks for something that today's Ray cannot be installed with.",
    "Update it by hand; the message says how.",
)
GUESSED_ENVIRONMENT = define(
    "RNN343",
    "guessed-environment",
    "note",
    "A value of unknown origin is named or stepped like an environment, so its calls were changed.",
    "If it is no environment, or stays on gym, undo the change to its `reset` and `step` calls.",
)
