"""Why each line of a migrated file is there, for those that are not the user's own."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from rnn_migrate.emitting.definitions import defined_name
from rnn_migrate.parsing import parse_module
from rnn_migrate.rewrite.text.helper_library import library

_METHODS = {
    "__init__": "Today's RLlib builds a model once, from the spaces and the config.",
    "_connect_network": "Wires the network, once the class's own constructor has set it up.",
    "_prepare": "The part of the old constructor that each network needs for itself.",
    "_build_network": "The old hook, which now runs once, on Keras inputs.",
    "_build_flat_network": "The old `_build_layers`, which now runs once, on a Keras input.",
    "_build_value_branch": "The old `value_function`, which now runs once, at construction.",
    "_add_custom_loss": "The old `custom_loss`, for one loss at a time.",
    "metrics": "Today's name for `custom_stats`.",
}
# Methods that are ours from their first line to their last.
_WHOLE_METHODS = {
    "forward": "RLlib calls this for each batch; it hands the network its inputs.",
    "forward_rnn": "RLlib calls this for each batch of sequences; it runs the network.",
    "get_initial_state": "RLlib asks this for the state at the start of an episode.",
    "value_function": "RLlib asks this for the values of the last batch.",
    "custom_loss": "Today's RLlib passes a list of losses, and other columns.",
    "variables": "RLlib's own search for variables would repeat or miss some of this model's.",
    "__call__": "Today's RLlib drops `is_training` before it calls `forward`.",
}
# The first pattern that a statement's head matches gives the reason.
_STATEMENTS = {
    r"^(import|from) |^if __package__|try_import_tf": "Imports what the new code uses.",
    r"^class \w+LSTM_*\(": "The class under the LSTM that old RLlib's `use_lstm` stacked on it.",
    r"^class ": "The base class that today's RLlib expects.",
    r"^\w+LSTM_* = \w+$": "The name that the class has when its LSTM is a class of its own.",
    r"\.__init__\(": "Today's base constructor takes no tensors.",
    r"\bneeded\w*\b|needs \w+=": "Refuses options that the project never sets.",
    r"does not give": "Old RLlib checked the width of the outputs, and today's does not.",
    r"In place of use_lstm": "Today's `use_lstm` would stack another network than the old one.",
    r"^memory =|name='(action|stacked_lstm)'": "The LSTM of old RLlib's `use_lstm`.",
    r"^\w+ = model_config\[": "Reads an option from today's model config.",
    r"MultiDiscrete|original_space": "Refuses an observation that RLlib now encodes otherwise.",
    r"shared_layers_for\(": "Finds the layers that this policy has in common with the others.",
    r"UserDict\(": "Keeps the layers that the action and value networks both call.",
    r"view_requirements": "Today's RLlib supplies this column only to a model that asks for it.",
    r"LossTensors\(": "Hands the loss each pass's own tensors, for those that the hook has kept.",
    r"keras\.Model\(": "Joins the inputs and outputs into the model that each batch runs through.",
    r"keras\.Input\(|get_action_shape": "A Keras input, where old RLlib had a placeholder.",
    r"free_log_std|AppendLogStd|num_outputs //": "Old RLlib did this under `free_log_std`.",
    r"\bcritic\b|^values, _ =": "Old RLlib built the class a second time, as the value network.",
    r"vf_share_layers|value_function|_value_branch": "The value head that old RLlib added.",
    r"num_outputs is None|get_action_dist|^values = features": "Serves today's `use_lstm` wrapper.",
    r"lstm_use_prev_action|prev_rewards\[|cast\(prev_actions": "Old RLlib's LSTM took these too.",
    r"^(joined|previous)\b": "What old RLlib's LSTM was given.",
    r"obs_space\b": "Gives the observation the shape in which the hook received it.",
    r"_build_(flat_)?network\w*\(|^input_dict =": "Runs the old hook once, to wire the network.",
    r"^self\.(outputs|last_layer|input_dict) =": "Old RLlib set this attribute, which is read.",
    r"state_init": "The state at the start of an episode, as it was when the class ran.",
    r"layers\.(LSTM|GRU|SimpleRNN|RNN)\(": "The Keras layer that computes what the old cell did.",
    r"sequence_mask|initial_state|_stack\(": "Runs the recurrent layer up to each sequence's end.",
    r"add_time_dimension": "Splits RLlib's rows into sequences.",
    r"keras\.layers\.": "A Keras layer, with the old defaults written out where they differ.",
    r"custom_model_config": "Today's name for `custom_options`.",
}
_CONVERTED = "Your statement, in today's names."
_SHARED_BASE = re.compile(r"(FeedForward|Recurrent|StackedLSTM)Model\d*")


def reasons_for(old_text: str, new_text: str) -> dict[int, str]:
    """By line of the new text. `old_text` is empty for a new file."""
    try:
        old, new = parse_module(old_text), parse_module(new_text)
    except SyntaxError:
        return {}
    own = {_head(node) for node in ast.walk(old) if isinstance(node, ast.stmt)}
    reasons: dict[int, str] = {}
    for node, reason in _explained(new.body, own):
        is_whole = reason.startswith("Helper") or reason in _WHOLE_METHODS.values()
        body = () if is_whole else getattr(node, "body", ())
        last = max(node.lineno, body[0].lineno - 1) if body else node.end_lineno or node.lineno
        reasons |= dict.fromkeys(range(node.lineno, last + 1), reason)
    lines = new_text.splitlines()
    return {n: why for n, why in reasons.items() if lines[n - 1].strip()[:1] not in ("", "#")}


def _explained(statements: list[ast.stmt], own: set[str]) -> Iterator[tuple[ast.stmt, str]]:
    for node in statements:
        head, name = _head(node), _defined_name(node).rstrip("_")
        if head not in own:
            if name in library() and not node.col_offset:
                purpose = _docstring(library()[name].node) or "What the converted code calls."
                yield node, f"Helper: {purpose}"
                continue
            if whole := _WHOLE_METHODS.get(_defined_name(node)):
                yield node, whole
                continue
            if not isinstance(getattr(node, "value", None), ast.Constant) or name:
                yield node, _reason(node, head)
        blocks = (getattr(node, field, []) for field in ("body", "orelse", "finalbody"))
        handlers = (handler.body for handler in getattr(node, "handlers", ()))
        for block in (*blocks, *handlers):
            yield from _explained(block, own)


def _reason(node: ast.stmt, head: str) -> str:
    name = _defined_name(node)
    if isinstance(node, ast.FunctionDef):
        return _METHODS.get(name) or _METHODS.get(name.rstrip("_"), _CONVERTED)
    if isinstance(node, ast.ClassDef) and _SHARED_BASE.fullmatch(name):
        return "The wiring that several models share, written once."
    if isinstance(node, ast.If) and isinstance(node.body[0], ast.Raise):
        head += ast.unparse(node.body[0])
    return next((why for text, why in _STATEMENTS.items() if re.search(text, head)), _CONVERTED)


def _head(node: ast.stmt) -> str:
    """The statement without its layout and its block."""
    lines = ast.unparse(node).splitlines()
    return next(line for line in lines if not line.startswith("@"))


def _defined_name(node: ast.stmt) -> str:
    return "" if isinstance(node, ast.Assign) and node.col_offset else defined_name(node)


def _docstring(node: ast.stmt) -> str | None:
    return ast.get_docstring(node) if isinstance(node, (ast.ClassDef, ast.FunctionDef)) else None
