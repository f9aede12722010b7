"""Lists what else will stop a project on current Ray. None of it is rewritten."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from rnn_migrate.analysis.syntax import statements
from rnn_migrate.diagnostics import Diagnostic
from rnn_migrate.parsing import parse_module
from rnn_migrate.rewrite.text.legacy_bindings import works_today
from rnn_migrate.rules import codes

_IMPORTS = {
    "ray.rllib.agents": (
        "trainers are now algorithms: build one from a config in `ray.rllib.algorithms`"
    ),
    "ray.rllib.optimizers": "policy optimizers are gone: override `Algorithm.training_step`",
    "ray.rllib.policy.tf_policy_template": "subclass the algorithm's policy class instead",
    "ray.rllib.tests": "RLlib no longer ships its tests",
    "gym": "RLlib needs `gymnasium`, whose `reset` returns two values and `step` five",
    "tensorflow.contrib": "TensorFlow 2 has no `contrib`",
    "sonnet": "Sonnet 1 needs TensorFlow 1",
}
_CALLS = re.compile(
    r"^[^#\n]*?\b(?P<name>tf\.(?:Session|InteractiveSession|placeholder|ConfigProto|set_random_seed"
    r"|reset_default_graph|contrib|logging|app|flags|gfile|layers|get_variable|variable_scope"
    r"|global_variables_initializer|enable_eager_execution|train\.\w*(?:Optimizer|Saver))|tune\.function)\b",
    re.M,
)
_TODAYS_KEYS = {
    "custom_options": "`custom_model_config`",
    "state_shape": "nothing: remove it",
    "lstm_use_prev_action_reward": "`lstm_use_prev_action` and `lstm_use_prev_reward`",
    "vf_share_layers": "the key of that name under `model`",
    "sample_batch_size": "`rollout_fragment_length`",
}
_YAML_KEY = re.compile(rf"^[ \t]*(?P<name>{'|'.join(_TODAYS_KEYS)})\s*:", re.M)
_TRAINER_KEY = re.compile(r"""^[^#\n]*?["'](?P<name>sample_batch_size)["']""", re.M)
_IMPORT_TAIL = re.compile(r"import\b[ \t]*(\([^)]*\))?.*")
WORDS = ("gym", "rllib", "contrib", "sonnet", "tf.", "tune.function", "sample_batch_size")


def in_python(path: Path, text: str) -> Iterator[Diagnostic]:
    for node in statements(_up_to_last_import(text)):
        if isinstance(node, (ast.Import, ast.ImportFrom)) and not getattr(node, "level", 0):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            if advice := next(filter(None, (_advice(prefix + a.name) for a in node.names)), None):
                yield Diagnostic(path, node.lineno, node.col_offset + 1, codes.OLD_API, advice)
    if re.search(r"^\s*import tensorflow as tf\b", text, re.M) or "tune.function" in text:
        yield from _old_calls(path, text)
    for match in _TRAINER_KEY.finditer(text) if "sample_batch_size" in text else ():
        yield _old_key(path, text, match)


def _up_to_last_import(text: str) -> ast.Module:
    """Parsing only that much is several times quicker, where it is whole statements."""
    ends = (match.end() for match in _IMPORT_TAIL.finditer(text))
    try:
        return parse_module(text[: max(ends, default=0)])
    except SyntaxError:
        return parse_module(text)


def _old_calls(path: Path, text: str) -> Iterator[Diagnostic]:
    matches = list(_CALLS.finditer(text))
    if not matches:
        return
    # The pattern also matches in strings; a line of code holds the name.
    code_lines = {
        node.lineno
        for node in ast.walk(parse_module(text))
        if isinstance(node, ast.Name) and node.id in ("tf", "tune")
    }
    for match in matches:
        message = f"`{match['name']}` is gone; see `tf.compat.v1` or drop it"
        found = _at(path, text, match, codes.OLD_API, message)
        if found.line in code_lines:
            yield found


def in_yaml(path: Path, text: str) -> Iterator[Diagnostic]:
    return (_old_key(path, text, match) for match in _YAML_KEY.finditer(text))


def _advice(name: str) -> str | None:
    for old, advice in _IMPORTS.items():
        if f"{name}.".startswith(f"{old}."):
            return f"`{name}`: {advice}"
    return (
        f"`{name}` is gone or has moved"
        if name.startswith("ray.") and not works_today(name)
        else None
    )


def _old_key(path: Path, text: str, match: re.Match[str]) -> Diagnostic:
    return _at(
        path,
        text,
        match,
        codes.OLD_CONFIG,
        f"`{match['name']}` is now {_TODAYS_KEYS[match['name']]}",
    )


def _at(path: Path, text: str, match: re.Match[str], code: codes.Code, message: str) -> Diagnostic:
    start = match.start("name")
    return Diagnostic(
        path, text.count("\n", 0, start) + 1, start - text.rfind("\n", 0, start), code, message
    )
