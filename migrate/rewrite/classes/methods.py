"""Generated methods as lines of text, and two that any kind of migrated class may need."""

from __future__ import annotations

import textwrap

from rnn_migrate.knowledge.rllib_names import MOVED
from rnn_migrate.rewrite.text.imports import Imports


def indented(lines: list[str]) -> list[str]:
    return textwrap.indent("\n".join(lines), "    ").splitlines()


def method(signature: str, body: list[str]) -> list[str]:
    return ["", f"def {signature}:", *indented(body)]


def training_flag_method(imports: Imports, flag: str) -> list[str]:
    batch = imports.spell("ray.rllib.policy.sample_batch.SampleBatch")
    body = [
        "# `forward` is handed a copy of the batch, which has lost this flag.",
        f"if isinstance(input_dict, {batch}):",
        f"    {flag} = input_dict.is_training",
        "else:",
        "    # Tracing leaves a plain dict, which holds actions only in training.",
        f'    {flag} = input_dict.get("is_training", "actions" in input_dict)',
        "return super().__call__(input_dict, state, seq_lens)",
    ]
    return method("__call__(self, input_dict, state=None, seq_lens=None)", body)


def variables_method(imports: Imports) -> list[str]:
    module, variable = (imports.spell(f"tensorflow.{name}") for name in ("Module", "Variable"))
    held = f"{imports.spell('tensorflow.nest.flatten')}(list(vars(self).values()))"
    body = [
        "# RLlib's own search goes by name: it repeats a variable that two attributes hold,",
        "# and misses one whose name is used twice.",
        "found = {}",
        f"for part in {held}:",
        f"    if isinstance(part, {imports.spell(MOVED['rllib.TFModelV2'])}):",
        "        found.update((v.ref(), v) for v in part.variables())",
        f"    elif isinstance(part, ({module}, {variable})):",
        '        found.update((v.ref(), v) for v in getattr(part, "variables", [part]))',
        "if as_dict:",
        '    return {f"{index}.{v.name}": v for index, v in enumerate(found.values())}',
        "return list(found.values())",
    ]
    return method("variables(self, as_dict=False)", body)
