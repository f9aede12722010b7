"""Why a class is declined (RNN1xx), and what users should know about the rest (RNN2xx, RNN3xx)."""

from rnn_migrate.diagnostics import Code, define


def _decline(number: int, name: str, summary: str, advice: str) -> Code:
    return define(f"RNN{number}", name, "decline", summary, advice)


def _note(number: int, name: str, summary: str, advice: str) -> Code:
    return define(f"RNN{number}", name, "note", summary, advice)


_BY_HAND = "or port the class by hand and check it with `rnn-migrate verify`."

UNKNOWN_API = _decline(
    101,
    "unknown-api",
    "The model uses a TensorFlow or RLlib name that no rule converts.",
    f"Replace it with something that `rnn-migrate explain` lists, {_BY_HAND}",
)
UNKNOWN_ARGUMENT = _decline(
    102,
    "unknown-argument",
    "A call has an argument that has no exact equivalent, or that cannot be read from the source.",
    f"Spell the argument out or remove it, {_BY_HAND}",
)
OPAQUE_CODE = _decline(
    103,
    "opaque-code",
    "The model runs code that is not in the project, so its variables cannot be accounted for.",
    f"Copy that code into the project or call it directly, {_BY_HAND}",
)
UNSUPPORTED_STATE = _decline(
    104,
    "unsupported-state",
    "A placeholder or the recurrent state is used in a way that RLlib's state list cannot hold.",
    f"Make `state_in` a list of placeholders and `state_out` a list as long, {_BY_HAND}",
)
UNSUPPORTED_CLASS = _decline(
    105,
    "unsupported-class",
    "The class's bases, constructor or attributes depend on how old RLlib built it.",
    f"Move the work into `_build_layers_v2`, {_BY_HAND}",
)
NEVER_BUILT = _decline(
    106,
    "never-built",
    "The original cannot have worked under stock RLlib.",
    "Fix the original first, or delete the class if nothing uses it.",
)
UNTRACKED = _decline(
    107,
    "untracked-tensor",
    (
        "Keras would freeze a random value, or lose a variable, "
        "that is not tied to the model's inputs."
    ),
    f"Make layers once, where the model is built, and derive draws from an input, {_BY_HAND}",
)
UNSUPPORTED_SHARING = _decline(
    108,
    "unsupported-sharing",
    "Variables are shared in a way that the generated code would not reproduce.",
    f"Create the layer once and call it twice, {_BY_HAND}",
)
RELATED_CLASS = _decline(
    109,
    "related-class",
    "A base class, subclass or part was declined, and they can only change together.",
    "Resolve that class's diagnostic and run again.",
)
NOT_PROVEN = _decline(
    110,
    "not-proven",
    "`--verify` could not prove the migrated class equivalent.",
    "Read the report. If the original needs certain spaces or options, give a scenario.",
)
FAILED_CHECK = _decline(
    111,
    "failed-check",
    "The parser does not give this file back byte for byte, so untouched lines could change.",
    "Save the file with plain line ends and without form feeds, and run again.",
)
RUNS_AGAIN = _decline(
    115,
    "runs-again",
    "Keras runs a layer's Python on every pass, where a graph ran it once, and it would differ.",
    f"Give the function what it needs as arguments, and keep effects out of it, {_BY_HAND}",
)
PLAIN_PYTHON = _decline(
    116,
    "plain-python",
    "This Python is not known to mean the same with today's tensors, sizes and layers.",
    f"Write the choice out in the source, {_BY_HAND}",
)

VALUE_FUNCTION_UNUSED = _note(
    201,
    "value-function-never-ran",
    "Old RLlib never called this `value_function`, so the head that it used is generated instead.",
    "To use the override after all, migrate the original with `--port-value-function`.",
)
VERSION_ASSUMED = _note(
    202,
    "version-assumed",
    "The result depends on a Ray or TensorFlow version that the project does not name.",
    "Give `ray` and `tensorflow` in a scenario, or pin them, and migrate the original again.",
)
INITIAL_STATE = _note(
    203,
    "state-init-ignored",
    "From Ray 0.7.3 the initial state was zeros, whatever `state_init` held. It still is.",
    "Return `self.state_init` from `get_initial_state` if you want those values now.",
)
LSTM_CLASS = _note(
    204,
    "use-lstm-class",
    "Today's `use_lstm` stacks a different network, so the old LSTM was written out.",
    "Set `use_lstm` to false. If a class was added, register it and name it as `custom_model`.",
)
CUSTOM_LOSS = _note(
    205,
    "custom-loss-needs-tf",
    'RLlib calls `custom_loss` only under `framework="tf"`.',
    'Train with `framework="tf"`, or add the term to the policy\'s own loss.',
)
POLICY_SHARING = _note(
    206,
    "sharing-needs-tf2",
    'Policies share weights only under `framework="tf2"`; under "tf" a second policy raises.',
    'Train several policies with `framework="tf2"`.',
)
HELPER_COPIED = _note(
    207,
    "helper-copied",
    "Other code uses this helper too, so the model calls a converted copy.",
    "Delete the original once nothing else needs it.",
)
RENAMED = _note(
    208,
    "member-renamed",
    "A member's name means something else in ModelV2, so it was renamed.",
    "Use the new name in any code outside the class.",
)
DORMANT_CODE = _note(
    209,
    "unreached-code",
    "Nothing calls this TensorFlow 1 code, so it was left as it is.",
    "Delete it, or call it from the original's hook and migrate again.",
)
BEHAVIOUR = _note(
    210,
    "changed-around-model",
    "Old and current RLlib treat this part of the model differently.",
    "Check that the result is what you want, and run `--verify` with a scenario.",
)
SUMMARY_REMOVED = _note(
    211,
    "summary-removed",
    "A TensorBoard call or a list of variables fed nothing, and has no equal in a Keras graph.",
    "Report values from `metrics()`, and list variables with `variables()`.",
)


def by_hand(number: int, name: str, summary: str, advice: str) -> Code:
    """A note on work that is left, which `--strict` turns into exit 1."""
    return define(f"RNN{number}", name, "note", summary, advice, by_hand=True)


OPTION_TAKEN = _note(
    212,
    "option-now-rllibs",
    "The model reads a key of its own from the model config, and RLlib now gives it a default.",
    "To choose that very value, also pass the key to `old_options`.",
)

OLD_API = by_hand(
    301,
    "old-api",
    "Code around the model uses something that current Ray or TensorFlow no longer has.",
    "Update it by hand; the message names today's equivalent.",
)
OLD_CONFIG = by_hand(
    302,
    "old-config",
    "A config has a key that current Ray rejects or ignores, and could not be updated.",
    "Update it by hand; the message names today's key.",
)
