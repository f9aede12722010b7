"""What a file's text alone tells, which saves parsing it. Each question errs towards yes."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence

# Patterns stay text: compiling those that a run never asks would slow the hook down.
_BUILT_IN = ("FullyConnectedNetwork", "VisionNetwork", "LSTM")
_BASES = ("TFModelV2", "RecurrentNetwork", *_BUILT_IN)
OLD_CONFIG_KEYS = ("custom_options", "state_shape", "lstm_use_prev_action_reward")
OLD_TRAINER_IMPORT = r"ray\.rllib(\.|\s+import\s+)agents\b|\btune\.function\("
OLD_TRAINER_CODE = rf"{OLD_TRAINER_IMPORT}|\b(sample_batch_size|policy_graphs)\b"
# Keys that no release with gymnasium reads in a dict, or in a stop rule.
OLD_EXPERIMENT = (
    r"""(?m)(^\s*|["'])(num_workers|num_sgd_iter|sgd_minibatch_size|episode_reward_mean)["']?\s*:"""
)
_LEGACY_WORDS = (
    "RecurrentTFModelV2",
    "recurrent_tf_modelv2",
    "register_variables",
    "custom_options",
)
_LEGACY_PATTERNS = {
    "_build_layers": r"def\s+_build_layers",
    "try_import_tf": r"(?m)^\s*\w+\s*=\s*[\w.]*try_import_tf\(|try_import_tf\s+as\b",
    "models": r"\bmodels(\.|\s+import\b.*\b)model\b",
    "get_activation_fn": r"(misc|framework)\b(.*|.*\([^)]*)get_activation_fn",
    "add_time_dimension": r"add_time_dimension(\((?![^=]*seq_lens=)|\s+as\b)",
}


@functools.lru_cache(maxsize=4096)
def imported_names(text: str) -> tuple[str, ...]:
    """Dotted, and for `from a import b` both "a" and "a.b"."""
    found: list[str] = []
    text = text.replace("\\\r\n", " ").replace("\\\n", " ") if "\\" in text else text
    for listed in re.finditer(r"import\b[ \t]*(\([^)]*\)|[^\n#;]*)", text):
        before = text[text.rfind("\n", 0, listed.start()) + 1 : listed.start()]
        if start := re.fullmatch(r"(?:[^#]*[;:])?\s*(?:from\b\s*([\w.]+)\s*)?", before):
            names, source = re.findall(r"[\w.]+", listed[1]), start[1]
            prefix = f"{source}." if source and not source.endswith(".") else source or ""
            found += filter(None, [source, *(prefix + name for name in names)])
    return tuple(found)


def defines_subclass_or_hook(text: str) -> bool:
    subclass = r"\bclass\s+\w+\s*\((?!\s*(object\s*)?\))"
    return "_build_layers" in text or ("class" in text and bool(re.search(subclass, text)))


def defines_model(text: str) -> bool:
    """Of any era."""
    return (
        "RecurrentTFModelV2" in text
        or ("_build_layers" in text and bool(re.search(_LEGACY_PATTERNS["_build_layers"], text)))
        or may_derive(text, _BASES)
    )


def derives_from_built_in(text: str) -> bool:
    """Such a class can be legacy without a legacy word in it."""
    return "rllib" in text and may_derive(text, _BUILT_IN)


def uses_legacy_api(text: str) -> bool:
    """Model code for which this is false, in every file that it reaches, is current."""
    return any(word in text for word in _LEGACY_WORDS) or any(
        word in text and re.search(pattern, text) for word, pattern in _LEGACY_PATTERNS.items()
    )


def imports_moved_helper(text: str) -> bool:
    """As a ModelV2 of Ray 0.8 or 1.x does, or calls one as it was called then."""
    moved = r"\b(torch_ops|tf_ops|utils\.types|valid_padding|get_activation_fn|max_seq_len=)"
    return "ray.rllib" in text and bool(re.search(rf"{moved}|\.models import .*\bModel\b", text))


def holds_old_config(text: str) -> bool:
    return any(key in text for key in OLD_CONFIG_KEYS)


def mentions_rllib(text: str) -> bool:
    """By an import, a requirement, or an experiment that runs one of its algorithms."""
    runs_algorithm = (
        r"""\b(run(_or_experiment)?["']?\s*[:=]|tune\.run\()\s*["']?[A-Z][A-Z0-9_]+\b"""
    )
    return "rllib" in text or ("run" in text and bool(re.search(runs_algorithm, text)))


def may_serve_old_rllib(text: str) -> bool:
    """Whether a trainer, config, environment or pin in it may need a fixer."""
    words = ("agents", "tune.function", "sample_batch_size", "policy_graphs")
    return (
        any(word in text for word in ("episode_reward_mean", "num_sgd_iter", "run_experiments"))
        or ("num_workers" in text and mentions_rllib(text))
        or (any(word in text for word in words) and bool(re.search(OLD_TRAINER_CODE, text)))
        or ("gym" in text and bool(re.search(r"(import|from)\s+gym\b|(?m:^gym\b)", text)))
    )


def builds_tf1_layers(text: str) -> bool:
    """As a model's helper does."""
    return ("tensorflow" in text or "try_import_tf" in text or "sonnet" in text) and bool(
        re.search(
            r"(?<!keras)\.layers\b|\.(contrib|get_variable|variable_scope|rnn_cell)\b|\bsonnet\b",
            text,
        )
    )


def may_derive(text: str, names: Sequence[str]) -> bool:
    """From a class with one of these in its name, or from an alias of one."""
    held = [name for name in names if name in text]
    return bool(held) and any(name in place for place in _bases_and_aliases(text) for name in held)


def base_lists(text: str) -> list[str]:
    """What stands between the parentheses of each class. They can hold calls and comments."""
    return re.findall(r"class\s+\w+\s*\(((?:[^)#]|#.*|\)(?!\s*:))*+)", text)


@functools.lru_cache(maxsize=1024)
def _bases_and_aliases(text: str) -> list[str]:
    # Each pattern starts with plain text, which `re` finds far more quickly.
    assigned = re.findall(r"(?m)=\s*([\w.]+)\s*(?:#.*)?$", text)
    renamed = re.findall(r"sa(?<!\wsa)\s+(\w+)", text[::-1])  # what stands before `as`
    return [*base_lists(text), *assigned, *(name[::-1] for name in renamed)]
