"""Why each line of a class that was exported to PyTorch is there."""

from __future__ import annotations

import ast
import re

from rnn_migrate.parsing import parse_module

_MARK = "Its sizes and branches are specific to the scenario below."
_METHODS = {
    "__init__": "RLlib builds a model once, from the spaces and the config.",
    "setup": "RLlib calls this once, to make the layers.",
    "forward": "RLlib calls this for each batch.",
    "forward_rnn": "RLlib calls this for each batch of sequences.",
    "_forward": "RLlib calls this for each batch, to act and to learn.",
}
# Methods that are ours from their first line to their last.
_WHOLE_METHODS = {
    "get_initial_state": "RLlib asks this for the state at the start of an episode.",
    "value_function": "RLlib asks this for the values of the last batch.",
    "_forward_train": "Keeps the values for the learner, which saves a second pass.",
    "compute_values": "The learner asks this for the values of a batch.",
}
# The first pattern that a statement matches gives the reason.
_STATEMENTS = {
    r"\.__init__\(": "Sets up the base classes.",
    r"view_requirements": "RLlib supplies this column only to a model that asks for it.",
    r"require_sorted_keys|^(if )?keys !?=": "Refuses a Dict whose parts come in another order.",
    r"flatdim\(": "Refuses an observation whose parts would lie at other offsets.",
    r"action_dist_cls": "The distribution for this kind of action.",
    r"requires_grad": "PyTorch has a weight here that the old layer lacked, or never trained.",
    r"nn\.init\.|^normc_\(|no_grad|\.(copy|fill|zero)_\(": "Starts a weight as the old one did.",
    r"^self\.value_function\w* =": "The value head, which old RLlib added.",
    r"^self\.log_std\w* =": "Old RLlib added this under `free_log_std`.",
    r"^self\.\w+ = (nn\.|[A-Z])|register_buffer": "A layer or weight of your network.",
    r"input_dict\[|batch\[|batch\.get\(|^whole =": "Takes an input from RLlib's batch.",
    r"^(self\._)?values =": "The values that the critic gives.",
    r"^return |^logits =": "Hands RLlib the results, in the form that it expects.",
    r"run_(whole_)?lstm\(|unroll\(|^for ": "Runs the recurrent layer over each sequence.",
    r"permute\(|movedim\(": "Reorders axes: PyTorch has channels first, and TensorFlow last.",
    r"F\.pad\(": "TensorFlow's SAME padding, where it is uneven.",
    r"inputs\[|inputs\.(split|reshape|unflatten)": "Takes the observation out of RLlib's flat one.",
}
_BASES = "The base classes that RLlib expects of a PyTorch network."
_PART = "A part of your network, written once for all its uses."
_TRANSLATED = "A step of your network, in PyTorch."


def is_exported(text: str) -> bool:
    return _MARK in text.partition("\nimport ")[0]


def export_reasons(text: str) -> dict[int, str]:
    """By line."""
    reasons: dict[int, str] = {}
    for cls in (node for node in parse_module(text).body if isinstance(node, ast.ClassDef)):
        is_part = [*map(ast.unparse, cls.bases)] == ["nn.Module"]
        reasons[cls.lineno] = _PART if is_part else _BASES
        methods = {} if is_part else _METHODS
        for method in (node for node in cls.body if isinstance(node, ast.FunctionDef)):
            whole = _WHOLE_METHODS.get(method.name)
            reasons |= _over(method, whole or methods.get(method.name, _TRANSLATED))
            for line in () if whole else method.body:
                code = ast.unparse(line).removeprefix("return " * is_part)
                found = (why for pattern, why in _STATEMENTS.items() if re.search(pattern, code))
                reasons |= _over(line, next(found, _TRANSLATED))
    return reasons


def _over(node: ast.stmt, reason: str) -> dict[int, str]:
    return dict.fromkeys(range(node.lineno, (node.end_lineno or node.lineno) + 1), reason)
