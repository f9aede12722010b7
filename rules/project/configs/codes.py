"""What users are told about their trainers and configs."""

from rnn_migrate.diagnostics import define
from rnn_migrate.rules.codes import by_hand

CUSTOM_TRAINING = by_hand(
    303,
    "custom-training",
    "A custom policy, trainer or optimizer builds on parts of old RLlib, and was left as it is.",
    "Port it by hand; the message names what it builds on today.",
)
REMOVED_ALGORITHM = by_hand(
    304,
    "removed-algorithm",
    "Today's RLlib does not have this algorithm, so its trainer and config were left as they are.",
    "Choose an algorithm that it has, and run again.",
)
HIDDEN_LIBRARY = by_hand(
    305,
    "hidden-library",
    "A file of the project has the name of a library that today's RLlib imports.",
    "Rename the file, and the imports of it.",
)
HELD_CONFIG = by_hand(
    306,
    "held-config",
    "A config names a model that was declined, and the two can only change together.",
    "Resolve the model's diagnostic and run again.",
)
UNFOLLOWED_CONFIG = define(
    "RNN307",
    "unfollowed-config",
    "note",
    "Part of a config is known only when the program runs, so `upgraded` renames its keys then.",
    "Update by hand any callbacks, policies, `use_lstm` or old checkpoint that this part holds.",
)
OTHER_TRAINING = define(
    "RNN308",
    "changed-training",
    "note",
    "Today's RLlib cannot train in quite the old way here.",
    "Compare a short run with an old one.",
)
RELEASE_ASSUMED = define(
    "RNN309",
    "release-assumed",
    "note",
    "The project pins no one release of Ray, and defaults and losses differ between releases.",
    "If it ran on another release, migrate the original again with `--from-ray`.",
)
